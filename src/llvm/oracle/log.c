/* Logs what instrumented SCoPs do, to the file that ORACLE_LOG names.
 *
 * Every access is counted. Of each instruction's accesses in one run, the first few, the last and
 * ever rarer ones in between are written out, and runs are thinned in the same way. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCOPS = 256, SITES = 4096, FIELDS = 13 };
enum { SEEN = 1, CHANGED };

static struct { long runs, next; } scops[SCOPS];
static struct { long count, next, length, last[FIELDS]; } sites[SITES];
static char noted[SITES];
static long current = -1, sequence, first[SITES];
static FILE *file;

static void write_access(long site) {
  fprintf(file, "access %ld", site);
  for (long at = 0; at < sites[site].length; at++) fprintf(file, " %ld", sites[site].last[at]);
  fputc('\n', file);
  sites[site].length = 0;
}

void oracle_enter(long scop) {
  if (!file) file = fopen(getenv("ORACLE_LOG"), "w");
  if (!file || scop >= SCOPS) abort();
  long run = scops[scop].runs++;
  current = run == scops[scop].next ? scop : -1;
  if (current < 0) return;
  scops[scop].next = run + 1 + (run < 12 ? 0 : run / 2);
  memset(sites, 0, sizeof sites);
  memset(noted, 0, sizeof noted);
  fprintf(file, "enter %ld\n", scop);
}

void oracle_value(long invariant, long low, long high) {
  if (current < 0) return;
  if (noted[invariant] == SEEN && first[invariant] != low) {
    noted[invariant] = CHANGED;
    fprintf(file, "changed %ld\n", invariant);
  }
  if (noted[invariant]) return;
  noted[invariant] = SEEN, first[invariant] = low;
  fprintf(file, "value %ld %ld %ld\n", invariant, low, high);
}

/* Followed by `count` numbers: the address, the size, the root, its slot and the loops' counters. */
void oracle_access(long site, long count, ...) {
  if (current < 0) return;
  va_list fields;
  va_start(fields, count);
  sites[site].last[0] = sequence++;
  for (long at = 1; at <= count; at++) sites[site].last[at] = va_arg(fields, long);
  va_end(fields);
  sites[site].length = count + 1;
  if (sites[site].count++ < sites[site].next) return;
  sites[site].next = sites[site].count + sites[site].count / 3;
  write_access(site);
}

void oracle_leave(long scop) {
  if (current != scop) return;
  for (long site = 0; site < SITES; site++) {
    if (sites[site].length) write_access(site);
    if (sites[site].count) fprintf(file, "count %ld %ld\n", site, sites[site].count);
  }
  fputs("leave\n", file);
  fflush(file);
  current = -1;
}
