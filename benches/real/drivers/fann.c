// Runs and trains a fully connected network with FANN.

#include "cases.h"
#include <floatfann.h>

enum { INPUTS = 400, HIDDEN = 200, OUTPUTS = 10, SAMPLES = 1000 };

static struct fann *network(void) {
  struct fann *net = fann_create_standard(4, INPUTS, HIDDEN, HIDDEN, OUTPUTS);
  // FANN seeds its own weights from the system's entropy.
  for (unsigned i = 0; i < net->total_connections; i++)
    net->weights[i] = 0.1 * noise();
  return net;
}

static struct fann_train_data *samples(void) {
  struct fann_train_data *data = fann_create_train(SAMPLES, INPUTS, OUTPUTS);
  for (int sample = 0; sample < SAMPLES; sample++) {
    for (int i = 0; i < INPUTS; i++)
      data->input[sample][i] = noise();
    for (int i = 0; i < OUTPUTS; i++)
      data->output[sample][i] = data->input[sample][i] > 0;
  }
  return data;
}

static void train(enum fann_train_enum algorithm) {
  struct fann *net = network();
  struct fann_train_data *data = samples();
  fann_set_training_algorithm(net, algorithm);
  for (int epoch = 0; epoch < 2; epoch++)
    TIMED(fann_train_epoch(net, data));
  hash(net->weights, net->total_connections * sizeof *net->weights);
}

int main(int argc, char **argv) {
  CASE("run") {
    struct fann *net = network();
    struct fann_train_data *data = samples();
    for (int i = 0; i < 4 * SAMPLES; i++) {
      fann_type *output;
      TIMED(output = fann_run(net, data->input[i % SAMPLES]));
      hash(output, OUTPUTS * sizeof *output);
    }
  }
  CASE("train-incremental") train(FANN_TRAIN_INCREMENTAL);
  CASE("train-rprop") train(FANN_TRAIN_RPROP);
}
