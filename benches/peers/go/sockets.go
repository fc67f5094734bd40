package main

import (
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const echoClients = 64

func init() {
	workloads["echo"] = echoRoundTrips
	workloads["connections"] = idleConnections
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func echoBack(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 512)
	for {
		count, err := conn.Read(buffer)
		if err != nil {
			return
		}
		orPanic(conn.Write(buffer[:count]))
	}
}

func echoRoundTrips(n int) string {
	listener := orPanic(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var everyone sync.WaitGroup
	var bytes atomic.Int64
	for first := range echoClients {
		everyone.Go(func() {
			conn := orPanic(net.Dial("tcp", listener.Addr().String()))
			defer conn.Close()
			message := make([]byte, 64)
			mine := 0
			for trip := first; trip < n; trip += echoClients {
				orPanic(conn.Write(message))
				mine += orPanic(io.ReadFull(conn, message))
			}
			bytes.Add(int64(mine))
		})
	}
	for range echoClients {
		conn := orPanic(listener.Accept())
		everyone.Go(func() { echoBack(conn) })
	}
	everyone.Wait()
	return strconv.FormatInt(bytes.Load(), 10)
}

func idleConnections(n int) string {
	listener := orPanic(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var servers sync.WaitGroup
	var clients []net.Conn
	bytes := 0
	message := []byte{'x'}
	for range n {
		client := orPanic(net.Dial("tcp", listener.Addr().String()))
		conn := orPanic(listener.Accept())
		servers.Go(func() { echoBack(conn) })
		orPanic(client.Write(message))
		bytes += orPanic(io.ReadFull(client, message))
		clients = append(clients, client)
	}
	time.Sleep(time.Second)
	for _, client := range clients {
		client.Close()
	}
	servers.Wait()
	return strconv.Itoa(bytes)
}
