package main

func Example() {
	main()
	// Output:
	// span under import: HTTP POST, Error
	// span under import: HTTP POST, Error
	// span under import: HTTP POST, Error
	// span under import: HTTP POST, Unset
	// cards: 1
	// sursa.calls{operation=cards.create_text,result=done} 1
	// sursa.probes{operation=cards.create_text,reason=ok} 1
	// sursa.retries{operation=cards.create_text,reason=connection_lost} 1
	// sursa.retries{operation=cards.create_text,reason=server_error} 1
}
