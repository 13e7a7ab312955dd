/**
 * A ShaderMaterial for any mesh with uv and normals. It needs no tangents.
 *
 *   import * as THREE from "three";
 *   mesh.material = await createMaterial(THREE);
 *
 * Pass `flipY: false` for glTF meshes, whose v runs down the image. Of `material.uniforms`,
 * `lightDirection` points to the light in world space, `repeat` tiles the material, and `fade`
 * flattens the relief from 0 to 1.
 */
export async function createMaterial(THREE, { flipY = true, mode = "neural" } = {}) {
  const uniforms = {
    lightDirection: { value: new THREE.Vector3(1, 1, 1) },
    repeat: { value: new THREE.Vector2(1, 1) },
    flipY: { value: flipY },
    fade: { value: 0 },
    pomSteps: { value: 32 },
  };
  await Promise.all(
    Object.entries(MODEL.textures).map(async ([name, image]) => {
      uniforms[name] = { value: await createTexture(THREE, image) };
    }),
  );
  const { vertexShader, fragmentShader } = MODEL;
  const material = new THREE.ShaderMaterial({ uniforms, vertexShader, fragmentShader });
  setMode(material, mode);
  return material;
}

/** Of "flat", "pom" and "neural", those that this model can show. */
export const modes = MODEL.modes;

export function setMode(material, mode) {
  if (!modes.includes(mode)) throw new Error(`The mode must be one of: ${modes.join(", ")}.`);
  material.defines = { [`MODE_${mode.toUpperCase()}`]: "" };
  material.needsUpdate = true;
}

// Texels travel as deflated bytes, because a browser may premultiply an image or convert its colours.
async function createTexture(THREE, { width, height, channels, type, mips, isMap, deflated }) {
  const text = atob(deflated);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const [View, texelType] = {
    uint8: [Uint8Array, THREE.UnsignedByteType],
    float16: [Uint16Array, THREE.HalfFloatType],
    float32: [Float32Array, THREE.FloatType],
  }[type];
  const format = { 1: THREE.RedFormat, 2: THREE.RGFormat, 4: THREE.RGBAFormat }[channels];
  const texture = new THREE.DataTexture(new View(buffer), width, height, format, texelType);
  return Object.assign(texture, {
    wrapS: THREE.RepeatWrapping,
    wrapT: THREE.RepeatWrapping,
    magFilter: mips ? THREE.LinearFilter : THREE.NearestFilter,
    minFilter: mips ? THREE.LinearMipmapLinearFilter : THREE.NearestFilter,
    generateMipmaps: mips,
    anisotropy: isMap ? 8 : 1,
    needsUpdate: true,
  });
}
