// A tiled floor. World x is +u, world z is +v, and one unit is one tile.
const N_TILES = 5;

function direction(elevation, azimuth) {
  const [up, around] = [elevation, azimuth].map((degrees) => (degrees * Math.PI) / 180);
  return new THREE.Vector3().setFromSphericalCoords(1, Math.PI / 2 - up, Math.PI / 2 - around);
}

async function start(view) {
  const form = document.querySelector("form");
  const renderer = new THREE.WebGLRenderer({ canvas: document.querySelector("canvas") });
  renderer.setClearColor(0x202226);
  const material = await createMaterial(THREE);
  material.uniforms.repeat.value.setScalar(N_TILES);
  const floor = new THREE.Mesh(new THREE.PlaneGeometry(N_TILES, N_TILES), material);
  floor.rotation.x = -Math.PI / 2;
  const scene = new THREE.Scene().add(floor);

  const camera = new THREE.PerspectiveCamera(view.fieldOfView, 1, 0.005, 100);
  camera.position.copy(direction(view.elevation, view.azimuth)).multiplyScalar(view.distance);
  const orbit = new THREE.OrbitControls(camera, renderer.domElement);
  Object.assign(orbit, { minDistance: 0.05, maxDistance: 20, maxPolarAngle: 1.5 });
  orbit.screenSpacePanning = false;
  orbit.update();

  function draw() {
    const { lightElevation, lightAzimuth, pomSteps, mirror } = form.elements;
    const { uniforms } = material;
    uniforms.lightDirection.value = direction(+lightElevation.value, +lightAzimuth.value);
    uniforms.pomSteps.value = form.elements.shownSteps.value = +pomSteps.value;
    uniforms.repeat.value.x = mirror.checked ? -N_TILES : N_TILES;
    renderer.render(scene, camera);
  }

  function resize() {
    renderer.setPixelRatio(devicePixelRatio);
    renderer.setSize(innerWidth, innerHeight);
    camera.aspect = innerWidth / innerHeight;
    camera.updateProjectionMatrix();
    draw();
  }

  form.reset(); // Browsers restore a reloaded form, but the material starts afresh.
  for (const button of form.elements.mode) button.disabled = !modes.includes(button.value);
  form.addEventListener("input", ({ target }) => {
    if (target.name === "mode") setMode(material, target.value);
    draw();
  });
  orbit.addEventListener("change", draw);
  addEventListener("resize", resize);
  resize();
  return { camera, orbit, material, draw };
}

const status = document.querySelector("#status");
try {
  window.viewer = await start(VIEW);
  status.textContent = "Drag to orbit, scroll to zoom, right-drag to pan.";
} catch (error) {
  status.textContent = `The viewer needs WebGL 2, and could not start: ${error.message}`;
  throw error;
}
