package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/schema"
)

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

func (im *importer) settleUsers() (users []schema.User) {
	taken := map[string]bool{}
	for i, name := range im.users.names {
		variable := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(name), "_"), "_")
		for variable == "" || variable[0] <= '9' || strings.HasPrefix(variable, "POSTBAG") || taken[variable] {
			variable = strings.TrimSuffix(fmt.Sprintf("USER%d_%s", i+1, variable), "_")
		}
		taken[variable] = true
		im.act(nil, "Set %s_PASSWORD to the password of %q.", variable, name)
		u := im.users.byName[name]
		users = append(users, schema.User{
			Name: name, Password: "${" + variable + "_PASSWORD}",
			Send: shortened(u.send), Receive: shortened(u.receive), Admin: schema.Admin{Of: shortened(u.admin)},
		})
	}
	return users
}

// shortened leaves out the patterns that queue://> or topic://> covers.
func shortened(patterns []string) []string {
	for _, kind := range []string{"queue://", "topic://"} {
		if slices.Contains(patterns, kind+">") {
			patterns = slices.DeleteFunc(patterns, func(p string) bool {
				return strings.HasPrefix(p, kind) && p != kind+">" && !plainPlaceholder.MatchString(p)
			})
		}
	}
	return patterns
}
