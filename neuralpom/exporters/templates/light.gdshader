
void light() {
    vec3 view = surface_view;
    vec3 to_light = normalize(vec3(dot(LIGHT, surface_u), dot(LIGHT, surface_v), dot(LIGHT, surface_up)));
    vec2 uv = surface_uv;
    vec2 uv_dx = surface_uv_derivatives.xy;
    vec2 uv_dy = surface_uv_derivatives.zw;
    float fade = relief_fade;
$shadow
    vec3 arriving = LIGHT_COLOR / PI * ATTENUATION * shadow * max(dot(NORMAL, LIGHT), 0.0);
    DIFFUSE_LIGHT += arriving;
    SPECULAR_LIGHT += arriving * specular_of(ALBEDO, METALLIC) * highlight(NORMAL, VIEW, LIGHT, ROUGHNESS);
}
