uniform vec2 repeat;
uniform bool flipY;
varying vec2 surface_uv;
varying vec3 world_position, world_normal;

void main() {
    surface_uv = repeat * vec2(uv.x, flipY ? 1.0 - uv.y : uv.y);
    world_position = (modelMatrix * vec4(position, 1.0)).xyz;
    world_normal = (vec4(normalMatrix * normal, 0.0) * viewMatrix).xyz;
    gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0);
}
