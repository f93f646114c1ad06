CC = clang
CFLAGS = -O2 -Wall -Werror
app: main.o kernels.o
	$(CC) $(CFLAGS) -o $@ $^ -lm
