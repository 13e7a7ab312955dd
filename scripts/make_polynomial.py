"""Write the table that configs/polynomial.toml fits: four polynomials of four random inputs."""

import argparse
from pathlib import Path

import numpy as np

DEFAULT_PATH = Path(__file__).resolve().parent.parent / "runs" / "polynomial.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, nargs="?", default=DEFAULT_PATH)
    path = parser.parse_args().path
    a, b, c, d = inputs = np.random.default_rng(0).uniform(-1, 1, (4, 20_000))
    targets = [a * b + c, a**2 - d**2 + 0.5 * b, 10 * c * d + 3 * a + 100, b**3 - a + 0.5 * c**2]
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([*inputs, *targets])
    np.savetxt(path, table, "%.7g", ",", header="a,b,c,d,p,q,r,s", comments="")
    print(path)


if __name__ == "__main__":
    main()
