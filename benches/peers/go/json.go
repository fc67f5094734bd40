package main

import (
	"encoding/json"
	"fmt"
)

func init() {
	workloads["json"] = jsonRoundTrips
}

type orderLine struct {
	Item     string  `json:"item"`
	Quantity uint8   `json:"quantity"`
	Price    float64 `json:"price"`
}

type order struct {
	ID       uint64      `json:"id"`
	Customer string      `json:"customer"`
	Paid     bool        `json:"paid"`
	Note     *string     `json:"note"`
	Lines    []orderLine `json:"lines"`
}

func makeOrder(id int, rng *lcg) order {
	made := order{ID: uint64(id), Customer: fmt.Sprintf("customer number %d", rng.next()%100000), Paid: id%3 == 0}
	if id%4 == 0 {
		note := "leave it at the \"back\" door\nand ring"
		made.Note = &note
	}
	for range 1 + rng.next()%5 {
		made.Lines = append(made.Lines, orderLine{
			Item:     fmt.Sprintf("item-%d", rng.next()%1000),
			Quantity: uint8(rng.next() % 200),
			Price:    float64(rng.next()%10000*10+5) / 1000,
		})
	}
	return made
}

// jsonRoundTrips encodes n orders as one document and decodes it, five times over.
func jsonRoundTrips(n int) string {
	rng := seed
	var orders []order
	for id := range n {
		orders = append(orders, makeOrder(id, &rng))
	}
	bytes := 0
	for range 5 {
		text, err := json.Marshal(orders)
		if err != nil {
			panic(err)
		}
		bytes = len(text)
		orders = nil
		if err := json.Unmarshal(text, &orders); err != nil {
			panic(err)
		}
	}
	quantity := 0
	for _, order := range orders {
		for _, line := range order.Lines {
			quantity += int(line.Quantity)
		}
	}
	return fmt.Sprintf("%d %d", bytes, quantity)
}
