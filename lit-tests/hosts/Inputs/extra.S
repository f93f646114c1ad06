/* Flags meant for C also reach assembly files. */
	.section .note.GNU-stack,"",%progbits
