package main

func Example() {
	main()
	// Output:
	// / has 500 views
	// /docs has 499 views
	// dead letters: 1
}
