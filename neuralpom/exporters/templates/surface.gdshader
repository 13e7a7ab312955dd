$banner
shader_type spatial;

$code

uniform vec2 repeat = vec2(1.0, 1.0);
uniform float relief_fade : hint_range(0.0, 1.0) = 0.0;
$textures

$maps_at
$varyings
void fragment() {
    vec2 uv = UV * repeat;
    vec2 uv_dx = dFdx(uv);
    vec2 uv_dy = dFdy(uv);
    // Godot's binormal points up the image, and the model's y points down.
    vec3 along_u = normalize(TANGENT) * sign(repeat.x);
    vec3 along_v = -normalize(BINORMAL) * sign(repeat.y);
    vec3 up = normalize(NORMAL);
    vec3 view = normalize(vec3(dot(VIEW, along_u), dot(VIEW, along_v), dot(VIEW, up)));
    vec3 to_light = vec3(0.0, 0.0, 1.0);  // Each light finds its own shadow.
    float fade = relief_fade;
    float shadow = 1.0;
$neural

    vec3 curved = pow((max(texel.color, 0.0) + 0.055) / 1.055, vec3(2.4));
    ALBEDO = mix(texel.color / 12.92, curved, step(0.04045, texel.color));
    ROUGHNESS = texel.roughness;
    METALLIC = texel.metalness;
    AO = texel.occlusion;
    float upward = sqrt(max(1.0 - dot(texel.normal, texel.normal), 0.0001));
    NORMAL = normalize(along_u * texel.normal.x + along_v * texel.normal.y + up * upward);
$handover}
$light
