// Relaxes the electric field across a coaxial line with atlc's finite differences.

#include "cases.h"
#include "definitions.h"

// The solver's state, which atlc keeps in the file of its own `main`.
double **Vij, **Er, r = 1.9;
unsigned char **oddity, **cell_type;
int width = 500, height = 500, coupler, dielectrics_to_consider_just_now;

// A round wire in a square shield, whose lower half may be filled with an insulator.
static void solve(double permittivity) {
  dielectrics_to_consider_just_now = permittivity == 1 ? 1 : 2;
  for (int i = 0; i < width; i++)
    for (int j = 0; j < height; j++) {
      int wire = hypot(i - width / 2, j - height / 2) < width / 8;
      int shield = i < 2 || j < 2 || i >= width - 2 || j >= height - 2;
      cell_type[i][j] = wire ? CONDUCTOR_PLUS_ONE_V : shield ? CONDUCTOR_ZERO_V : DIELECTRIC;
      Er[i][j] = wire || shield ? METAL_ER : j > height / 2 ? permittivity : 1;
      Vij[i][j] = wire;
    }
  double capacitance;
  TIMED(set_oddity_value(); capacitance = finite_difference_single_threaded());
  require(capacitance > 0);
  hash(&capacitance, sizeof capacitance);
  for (int i = 0; i < width; i++)
    hash(Vij[i], height * sizeof **Vij);
}

int main(int argc, char **argv) {
  Vij = dmatrix(0, width - 1, 0, height - 1);
  Er = dmatrix(0, width - 1, 0, height - 1);
  oddity = ucmatrix(0, width - 1, 0, height - 1);
  cell_type = ucmatrix(0, width - 1, 0, height - 1);
  CASE("vacuum") solve(1);
  CASE("two-dielectrics") solve(2.1);
}
