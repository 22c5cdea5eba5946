package configfile

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/textfile"
)

var (
	variableReference = regexp.MustCompile(`^\$\{([A-Za-z_][A-Za-z0-9_]*)\}$`)
	// Taken as it is, a variable's name would be a password that anybody can guess.
	bareReference = regexp.MustCompile(`^\$[A-Za-z_][A-Za-z0-9_]*$`)
)

// parseSecret takes text, or ${NAME} for an environment variable. Its errors never hold the value.
func parseSecret(value any) (string, error) {
	secret, err := Text(value)
	switch reference := variableReference.FindStringSubmatch(secret); {
	case value == nil:
		return "", errors.New("it is empty")
	case err != nil:
		return "", errors.New("expected UTF-8 text in quotes, with no space at either end")
	case reference != nil:
		secret = strings.TrimSpace(os.Getenv(reference[1]))
		if secret == "" {
			return "", fmt.Errorf("the environment variable %s is not set, or empty", reference[1])
		}
	case strings.Contains(secret, "${"):
		return "", errors.New("${NAME} must be the whole value, and takes no default")
	case bareReference.MatchString(secret):
		return "", errors.New("write ${NAME} for an environment variable; a secret that only looks like $NAME must come from a file")
	}
	return secret, nil
}

// readSecretFile takes the name of a file, whose content is the secret as it stands.
func readSecretFile(value any) (string, error) {
	path, err := parseSecret(value)
	if err != nil {
		return "", err
	}
	return textfile.Secret(path)
}

// shownKey leaves out what may be a secret: the end of "password:x", and what follows the comma in {password: x,y}.
func shownKey(e entry, nearSecrets bool) string {
	if i := strings.IndexAny(e.written, ":="); i >= 0 {
		return fmt.Sprintf("%q and more (is a space missing?)", e.written[:i+1])
	}
	if nearSecrets && e.value == nil {
		return "without a value (text with a comma needs quotes)"
	}
	return strconv.Quote(e.written)
}
