package keys

import (
	"cmp"
	"flag"
	"os"
)

// The properties are the same on every run, unless RAPID_SEED or -rapid.seed
// chooses others; 0 is random.
func init() {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
}
