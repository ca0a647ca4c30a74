package main

func Example() {
	main()
	// Output:
	// span: cards.create_text
	//   child: HTTP POST, Error
	//   child: HTTP POST, Error
	//   child: HTTP POST, Error
	//   child: HTTP POST, Unset
	// span: cards.create_text
	// cards: 1
	// sursa.calls{operation=cards.create_text,recalled=false,result=done} 1
	// sursa.calls{operation=cards.create_text,recalled=true,result=done} 1
	// sursa.probes{operation=cards.create_text,reason=ok} 1
	// sursa.retries{operation=cards.create_text,reason=connection_lost} 1
	// sursa.retries{operation=cards.create_text,reason=server_error} 1
}
