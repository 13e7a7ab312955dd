// Sums over a workgroup in a fixed order, so that results repeat.
// The includer defines WORKGROUP_SIZE, and the type to add as Addend.
#ifndef WORKGROUP_SUM_GLSL
#define WORKGROUP_SUM_GLSL

shared Addend workgroup_sums[WORKGROUP_SIZE];

// Leaves in workgroup_sums[lane] the sum over the invocations whose index is lane modulo n_lanes.
// Every invocation must call it, and n_lanes is a power of two.
void sum_over_workgroup(Addend addend, uint n_lanes) {
    uint self = gl_LocalInvocationIndex;
    workgroup_sums[self] = addend;
    barrier();
    for (uint reach = 1u << findMSB(WORKGROUP_SIZE - 1); reach >= n_lanes; reach /= 2) {
        if (self < reach && self + reach < WORKGROUP_SIZE) {
            workgroup_sums[self] += workgroup_sums[self + reach];
        }
        barrier();
    }
}

#endif
