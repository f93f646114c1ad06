// Runs and trains two of the convolutional networks that Darknet ships, from random weights.

#include "cases.h"
#include <darknet.h>

static network *load(char *description, int batch) {
  srand(1);
  network *net = parse_network_cfg(description);
  set_batch_network(net, batch);
  for (int i = 0; i < net->inputs * batch; i++)
    net->input[i] = noise();
  return net;
}

static void hash_layers(network *net) {
  for (layer *each = net->layers; each < net->layers + net->n; each++) {
    hash(each->output, each->outputs * each->batch * sizeof(float));
    hash(each->weights, each->nweights * sizeof(float));
  }
}

int main(int argc, char **argv) {
  CASE("detect") {
    network *net = load(SOURCE "/cfg/yolov3-tiny.cfg", 1);
    // Untrained layers have no statistics yet, and would divide by a variance of zero.
    for (layer *each = net->layers; each < net->layers + net->n; each++)
      for (int i = 0; each->batch_normalize && i < each->n; i++)
        each->rolling_variance[i] = 1;
    TIMED(network_predict(net, net->input));
    hash_layers(net);
  }
  CASE("train") {
    network *net = load(SOURCE "/cfg/darknet.cfg", 1);
    net->subdivisions = 1;
    net->truth[0] = 1;
    TIMED(train_network_datum(net));
    hash_layers(net);
  }
}
