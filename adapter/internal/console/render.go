package console

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/wire"
)

//go:embed pages static
var files embed.FS

// frame is what every page has around its own part.
type frame struct {
	Title  string
	Status wire.NodeStatus
	// Rights is nil before a login.
	Rights   *rights
	LoggedIn bool
	Token    string
	// Here is the page's own address. Its forms carry it, for a login that ends before they are sent.
	Here string
	// Section is the path of the menu's current item, and Trail the pages above this one.
	Section string
	Trail   []button
	// Done says what the form that led here has changed.
	Done string
	// Running counts the user's jobs.
	Running int
	// Refresh is how often the script renews the page, or 0 for never.
	Refresh time.Duration
	// Page has the type that the template of its name expects.
	Page any
}

// Menu lists the sections that the user may open.
func (f frame) Menu() []button {
	items := []button{{Text: "Overview", Link: "/"}}
	if f.Status.Ready {
		items = append(items, button{Text: "Queues", Link: "/queues"}, button{Text: "Subscriptions", Link: "/subscriptions"})
		if f.Rights.MayBrowseDead() {
			items = append(items, button{Text: "Dead messages", Link: "/dmq"})
		}
		items = append(items, button{Text: "Connections", Link: "/connections"}, button{Text: "Schedules", Link: "/schedules"})
	}
	items = append(items, button{Text: "Cluster", Link: "/links"})
	if f.Rights.mayChangeSomething() {
		items = append(items, button{Text: "Jobs", Link: "/jobs"})
	}
	return items
}

var helpers = template.FuncMap{
	"text":  display.Escape,
	"lines": func(text string) string { return display.EscapeExcept(text, "\r\n\t") },
	"time":  formatTime,
	"count": formatCount[int],
	"some":  formatSome,
	"size":  formatSize,
	"age":   formatAge,
	"link":  link,
}

var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(helpers).ParseFS(files, "pages/*.html")
})

func render(w http.ResponseWriter, r *http.Request, status int, name string, f frame) {
	var page bytes.Buffer
	all, err := templates()
	if err == nil {
		err = all.ExecuteTemplate(&page, name+".html", f)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = relativeLinks(r).WriteString(w, page.String()) // the browser may have gone
}

// relativeLinks rewrites a page's addresses, so that it works under whatever prefix a proxy
// strips. It cannot touch a user's text, in which the templates have escaped each quote.
func relativeLinks(r *http.Request) *strings.Replacer {
	var pairs []string
	for _, attribute := range []string{` href="`, ` action="`, ` src="`} {
		pairs = append(pairs, attribute+"/", attribute+rootOf(r))
	}
	return strings.NewReplacer(pairs...)
}

// rootOf returns the first page's address, relative to a request's.
func rootOf(r *http.Request) string {
	depth := strings.Count(r.URL.EscapedPath(), "/") - 1
	if depth <= 0 {
		return "./"
	}
	return strings.Repeat("../", depth)
}

// redirect keeps the address relative, which http.Redirect does not.
func redirect(w http.ResponseWriter, r *http.Request, to string) {
	w.Header().Set("Location", rootOf(r)+strings.TrimPrefix(to, "/"))
	w.WriteHeader(http.StatusSeeOther)
}

// link returns an address with some parameters set. An empty value removes its parameter.
func link(address string, namesAndValues ...string) string {
	path, parameters, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(parameters) // what is malformed is left out
	for pair := range slices.Chunk(namesAndValues, 2) {
		query.Del(pair[0])
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return withQuery(path, query)
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
