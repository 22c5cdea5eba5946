package main

import (
	"fmt"
	"os"
)

func Example() {
	fmt.Println(run(os.Stdout))
	// Output:
	// tokyo sent order 1
	// tokyo sent order 2
	// osaka received order 1
	// osaka received order 2
	// osaka is down
	// tokyo sent order 3
	// tokyo sent order 4
	// tokyo sent order 5
	// osaka is back
	// osaka received order 3
	// osaka received order 4
	// osaka received order 5
	// <nil>
}
