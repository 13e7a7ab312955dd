$code

$textures
uniform vec3 lightDirection;
uniform float fade;
uniform int pomSteps;
varying vec2 surface_uv;
varying vec3 world_position, world_normal;

$maps_at

void main() {
    vec2 uv = surface_uv, uv_dx = dFdx(uv), uv_dy = dFdy(uv);
    vec3 up = normalize(world_normal), dx = dFdx(world_position), dy = dFdy(world_position);
    vec3 view = into_frame(cameraPosition - world_position, up, dx, dy, uv_dx, uv_dy);
    vec3 light = into_frame(lightDirection, up, dx, dy, uv_dx, uv_dy);
    float shadow = 1.0;
#if defined(MODE_NEURAL)
$neural
#elif defined(MODE_POM)
    vec2 size = vec2(textureSize(u_depth, 0));
    float level = max(pixel_level(uv_dx, uv_dy) + log2(max(size.x, size.y)), 0.0);
    float scale = $depth_scale * (1.0 - fade);
    vec2 slope = -scale * view.xy / max(view.z, 0.001);
    float depth = march_depth(u_depth, level, uv, slope, pomSteps);
    uv += slope * depth;
    shadow = march_shadow(u_depth, level, uv, depth, light, scale, $softness, pomSteps / 2);
    Texel texel = maps_at(uv, uv_dx, uv_dy);
#else
    Texel texel = maps_at(uv, uv_dx, uv_dy);
#endif
    gl_FragColor = sRGBTransferEOTF(vec4(lit_color(texel, view, light, shadow), 1.0));
    #include <tonemapping_fragment>
    #include <colorspace_fragment>
}
