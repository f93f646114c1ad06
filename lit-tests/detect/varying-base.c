// A list is no array.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Rejected loop %{{.*}} in f: an array's address changes inside it: {{.*}} [VaryingBase]

struct Node {
  struct Node *next;
  float value;
};

void f(long n, struct Node *node) {
  for (long i = 0; i < n; i++) {
    node->value = 0;
    node = node->next;
  }
}
