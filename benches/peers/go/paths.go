package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	workloads["stages"] = stages
	workloads["crew"] = crew
	workloads["timeouts"] = timeouts
	workloads["deadlines"] = deadlines
	workloads["nurseries"] = nurseries
	workloads["fanout"] = fanout
	workloads["strings"] = stringMessages
	workloads["merge"] = merge
}

// churn is a chain of dependent multiplications.
func churn(x uint64, rounds int) uint64 {
	for range rounds {
		x = (x^(x>>29))*0x9e3779b97f4a7c15 + 1
	}
	return x
}

func countTo(n int, out chan<- uint64) {
	for i := range uint64(n) {
		out <- i
	}
	close(out)
}

// stages streams n numbers through four stages that compute.
func stages(n int) string {
	rounds, capacity := argument(1), argument(2)
	source := make(chan uint64, capacity)
	go countTo(n, source)
	var out <-chan uint64 = source
	for range 4 {
		out = stage(out, func(x uint64) uint64 { return churn(x, rounds) })
	}
	return fmt.Sprint(sumOf(out))
}

// crew has eight goroutines that compute take n jobs from one channel.
func crew(n int) string {
	rounds := argument(1)
	jobs := make(chan uint64, 128)
	var total atomic.Uint64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			var sum uint64
			for job := range jobs {
				sum += churn(job, rounds)
			}
			total.Add(sum)
		})
	}
	countTo(n, jobs)
	wg.Wait()
	return fmt.Sprint(total.Load())
}

// receiveInTime reuses its timer, which is faster than time.After.
func receiveInTime(in <-chan uint64, timer *time.Timer) (uint64, bool) {
	for {
		timer.Reset(5 * time.Second)
		select {
		case v, open := <-in:
			return v, open
		case <-timer.C:
		}
	}
}

// timeouts is pingpong with a deadline on every receive.
func timeouts(n int) string {
	ping, pong := make(chan uint64, 1), make(chan uint64, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		timer := time.NewTimer(time.Hour)
		for {
			v, open := receiveInTime(ping, timer)
			if !open {
				return
			}
			pong <- v + 1
		}
	})
	timer := time.NewTimer(time.Hour)
	var v uint64
	for range n {
		ping <- v
		v, _ = receiveInTime(pong, timer)
	}
	close(ping)
	wg.Wait()
	return fmt.Sprint(v)
}

func put(ctx context.Context, out chan<- uint64, v uint64) bool {
	select {
	case out <- v:
		return true
	case <-ctx.Done():
		return false
	}
}

func take(ctx context.Context, in <-chan uint64) (uint64, bool) {
	select {
	case v, open := <-in:
		return v, open
	case <-ctx.Done():
		return 0, false
	}
}

// deadlines is pingpong that can be cancelled, with a context for each round trip.
func deadlines(n int) string {
	group, cancelGroup := context.WithCancel(context.Background())
	defer cancelGroup()
	ping, pong := make(chan uint64, 1), make(chan uint64, 1)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			v, open := take(group, ping)
			if !open || !put(group, pong, v+1) {
				return
			}
		}
	})
	var v uint64
	for range n {
		ctx, cancel := context.WithTimeout(group, 5*time.Second)
		put(ctx, ping, v)
		v, _ = take(ctx, pong)
		cancel()
	}
	close(ping)
	wg.Wait()
	return fmt.Sprint(v)
}

func validate(job uint64) error {
	if job == math.MaxUint64 {
		return errors.New("no such job")
	}
	return nil
}

// nurseries runs n groups of ten goroutines, in which the first error would cancel the rest.
func nurseries(n int) string {
	var started uint64
	for range n {
		ctx, cancel := context.WithCancelCause(context.Background())
		var wg sync.WaitGroup
		for range 10 {
			job := started
			wg.Go(func() {
				if err := validate(job); err != nil {
					cancel(err)
				}
			})
			started++
		}
		wg.Wait()
		if err := context.Cause(ctx); err != nil {
			panic(err)
		}
		cancel(nil)
	}
	return fmt.Sprint(started)
}

// fanout deals n numbers to 64 consumers of one channel.
func fanout(n int) string {
	ch := make(chan uint64, 256)
	var total atomic.Uint64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() { total.Add(sumOf(ch)) })
	}
	countTo(n, ch)
	wg.Wait()
	return fmt.Sprint(total.Load())
}

// stringMessages streams n messages, each with a fresh string, through two stages.
func stringMessages(n int) string {
	type event struct {
		id   uint64
		text string
	}
	source := make(chan event, 128)
	go func() {
		defer close(source)
		for id := range uint64(n) {
			source <- event{id, fmt.Sprintf("user %d signed in", id)}
		}
	}()
	relay := func(e event) event { return e }
	var sum uint64
	for e := range stage(stage(source, relay), relay) {
		sum += e.id + uint64(len(e.text))
	}
	return fmt.Sprint(sum)
}

// merge reads 1,000 channels by forwarding each into one.
func merge(n int) string {
	const sources = 1000
	merged := make(chan uint64, sources)
	var wg sync.WaitGroup
	for p := range sources {
		ch := make(chan uint64, 4)
		go func() {
			defer close(ch)
			for i := p; i < n; i += sources {
				ch <- uint64(i)
			}
		}()
		wg.Go(func() {
			for v := range ch {
				merged <- v
			}
		})
	}
	go func() {
		wg.Wait()
		close(merged)
	}()
	return fmt.Sprint(sumOf(merged))
}
