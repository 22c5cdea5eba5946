package main

func Example() {
	main()
	// Output:
	// start:      payments 1, debits 0, credits 0
	// roll back:  payments 1, debits 0, credits 0
	// commit:     payments 0, debits 1, credits 1
}
