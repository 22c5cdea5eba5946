package main

func Example() {
	main()
	// Output:
	// alerts: a sale of 250
	// audit: a sale of 12
	// audit: a sale of 250
	// audit: a sale of 40
}
