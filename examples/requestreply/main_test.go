package main

func Example() {
	main()
	// Output:
	// a teapot costs 24
	// a cup costs 15
}
