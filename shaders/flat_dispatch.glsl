// One long run of workgroups, folded into two axes because an axis holds only 65,535.
// Invariant: the fold rounds up, so callers must ignore indices past their work.
#ifndef FLAT_DISPATCH_GLSL
#define FLAT_DISPATCH_GLSL

uint flat_workgroup() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

#endif
