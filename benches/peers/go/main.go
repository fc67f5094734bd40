// Peer runs one benchmark workload and prints its one-line result.
// The workloads are defined in ../../WORKLOADS.md.
//
// Usage:
//
//	peer <workload> <n> [more numbers]
package main

import (
	"fmt"
	"os"
	"strconv"
)

// Each workload returns the text that follows its name on the output line.
// A file may add its own in an init function.
var workloads = map[string]func(n int) string{
	"pingpong": pingpong,
	"ring":     ring,
	"pipeline": pipeline,
	"fanin":    fanin,
	"mailbox":  mailbox,
	"skynet":   skynet,
	"sieve":    sieve,
	"idle":     idle,
	"timers":   timers,
	"frames":   frames,
	"forkjoin": forkjoin,
	"http":     serveHello,

	"fib":        fib,
	"nbody":      nbody,
	"spectral":   spectral,
	"fannkuch":   fannkuch,
	"mandelbrot": mandelbrot,
	"trees":      trees,
	"matmul":     matmul,
	"qsort":      qsort,
	"words":      words,
	"text":       text,
	"hello":      func(int) string { return "world" },
}

func main() {
	n := argument(0)
	name := os.Args[1]
	run, known := workloads[name]
	if !known {
		usage()
	}
	fmt.Println(name, run(n))
}

// argument gives the ith number after the workload's name.
func argument(i int) int {
	if len(os.Args) <= 2+i {
		usage()
	}
	n, err := strconv.Atoi(os.Args[2+i])
	if err != nil || n < 1 {
		usage()
	}
	return n
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: peer <workload> <n>, with n >= 1 (see WORKLOADS.md)")
	os.Exit(2)
}
