// Postbag runs a broker, and sends to, receives from and administers one.
package main

import "os"

func main() { os.Exit(execute(newRootCommand())) }
