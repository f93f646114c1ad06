// Trains support vector machines with LIBSVM, and predicts with them.

#include "cases.h"
#include <svm.h>
#include <vector>

constexpr int SAMPLES = 2000, FEATURES = 40;

static void learn(int type) {
  std::vector<svm_node *> rows;
  std::vector<double> labels;
  for (int sample = 0; sample < SAMPLES; sample++) {
    svm_node *row = new svm_node[FEATURES + 1];
    for (int i = 0; i < FEATURES; i++)
      row[i] = {i + 1, noise()};
    row[FEATURES] = {-1, 0};
    rows.push_back(row);
    double value = row[0].value + row[1].value * row[2].value;
    labels.push_back(type == C_SVC ? value > 0 : value);
  }
  svm_problem problem = {SAMPLES, labels.data(), rows.data()};
  svm_parameter settings = {.svm_type = type, .kernel_type = RBF, .gamma = 1.0 / FEATURES,
                            .cache_size = 100, .eps = 1e-3, .C = 1, .p = 0.1, .shrinking = 1};
  require(!svm_check_parameter(&problem, &settings));
  svm_model *model;
  TIMED(model = svm_train(&problem, &settings));
  hash(model->sv_coef[0], model->l * sizeof(double));
  for (svm_node *row : rows) {
    double decision;
    TIMED(svm_predict_values(model, row, &decision));
    hash(&decision, sizeof decision);
  }
}

int main(int argc, char **argv) {
  svm_set_print_string_function([](const char *) {});
  CASE("classify") learn(C_SVC);
  CASE("regress") learn(EPSILON_SVR);
}
