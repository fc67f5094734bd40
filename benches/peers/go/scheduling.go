package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"time"
)

func init() {
	workloads["hop"] = hop
	workloads["pairs"] = pairs
	workloads["within"] = within
	workloads["latency"] = latency
}

// hop bounces one buffer between two goroutines n times.
func hop(n int) string {
	buffer := make([]byte, argument(1))
	ping, pong := make(chan []byte, 1), make(chan []byte, 1)
	go func() {
		for b := range ping {
			b[0]++
			pong <- b
		}
		close(pong)
	}()
	for range n {
		ping <- buffer
		buffer = <-pong
	}
	close(ping)
	<-pong
	return fmt.Sprint(buffer[0])
}

// pairs has several pairs of goroutines each play n rounds of ping-pong.
func pairs(n int) string {
	count := argument(1)
	results := make(chan uint64, count)
	for range count {
		go func() {
			ping := make(chan uint64, 1)
			pong := make(chan uint64, 1)
			go func() {
				for v := range ping {
					pong <- v + 1
				}
			}()
			var v uint64
			for range n {
				ping <- v
				v = <-pong
			}
			close(ping)
			results <- v
		}()
	}
	var sum uint64
	for range count {
		sum += <-results
	}
	return fmt.Sprint(sum)
}

// within sets and clears n deadlines.
func within(n int) string {
	count := 0
	for range n {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		if ctx.Err() == nil {
			count++
		}
		cancel()
	}
	return fmt.Sprint(count)
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func percentiles(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprint(times[len(times)/2].Microseconds(), times[len(times)*99/100].Microseconds())
}

// latency times n short sleeps and loopback echoes beside goroutines that compute without end.
func latency(n int) string {
	listener := orExit(net.Listen("tcp", "127.0.0.1:0"))
	conn := orExit(net.Dial("tcp", listener.Addr().String()))
	served := orExit(listener.Accept())
	go func() {
		bytes := make([]byte, 64)
		for {
			orExit(served.Write(bytes[:orExit(served.Read(bytes))]))
		}
	}()
	for range argument(1) {
		go func() {
			for x := uint64(1); x != 0; x *= 3 {
			}
		}()
	}
	var sleeps, echoes []time.Duration
	reply := make([]byte, 1)
	for range n {
		start := time.Now()
		time.Sleep(time.Millisecond)
		woken := time.Now()
		orExit(conn.Write(reply))
		orExit(io.ReadFull(conn, reply))
		sleeps = append(sleeps, woken.Sub(start))
		echoes = append(echoes, time.Since(woken))
	}
	return fmt.Sprint("sleep ", percentiles(sleeps), " echo ", percentiles(echoes))
}
