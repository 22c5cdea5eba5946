package main

func Example() {
	main()
	// Output:
	// a teapot costs 24 (answers this request: true)
	// a cup costs 15 (answers this request: true)
}
