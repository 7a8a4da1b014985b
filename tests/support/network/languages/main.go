// Talks to its own servers, and to the listed host at the port in its argument. Go listens with MPTCP by default.
package main

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ping(network, address string) {
	var dialer net.Dialer
	dialer.SetMultipathTCP(true)
	client, reply := must(dialer.Dial(network, address)), make([]byte, 4)
	defer client.Close()
	must(client.Write([]byte("ping")))
	if must(io.ReadFull(client, reply)); string(reply) != "ping" {
		panic(string(reply))
	}
}

func main() {
	var config net.ListenConfig
	config.SetMultipathTCP(true)
	server, packets := must(config.Listen(context.Background(), "tcp", ":0")), must(net.ListenPacket("udp", ":0"))
	go func() {
		for {
			served := must(server.Accept())
			go io.Copy(served, served)
		}
	}()
	go func() {
		data := make([]byte, 4)
		_, sender, _ := packets.ReadFrom(data)
		must(packets.WriteTo(data, sender))
	}()
	var clients sync.WaitGroup
	for range 200 {
		clients.Go(func() { ping("tcp", server.Addr().String()) })
	}
	clients.Wait()
	ping("udp", packets.LocalAddr().String())
	ping("tcp", "go.listed.test:"+os.Args[1])
	ping("udp", "go.listed.test:"+os.Args[1])
}
