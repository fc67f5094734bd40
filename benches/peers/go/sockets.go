package main

import (
	"fmt"
	"net"
)

func init() {
	workloads["echo"] = serveEcho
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
		if _, err := conn.Write(buffer[:count]); err != nil {
			return
		}
	}
}

// serveEcho echoes on the loopback port, with a goroutine for each connection. It never returns.
func serveEcho(port int) string {
	listener := orPanic(net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)))
	fmt.Println("echo", listener.Addr())
	for {
		go echoBack(orPanic(listener.Accept()))
	}
}
