package integration

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// visitor is a browser without a browser: it keeps cookies, and follows no redirection.
type visitor struct {
	*rig
	address string
	client  http.Client
}

func (r *rig) visitor() *visitor { return r.visitorAt(r.webURL()) }

func (r *rig) visitorAt(address string) *visitor {
	return &visitor{r, address, http.Client{
		Jar: must(cookiejar.New(nil))(r), Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type answer struct {
	v      *visitor
	url    *url.URL
	status int
	header http.Header
	page   string
}

// open posts if there is a form. The headers are names and values.
func (v *visitor) open(path string, form url.Values, headers ...string) answer {
	v.Helper()
	request := must(http.NewRequestWithContext(v.ctx, http.MethodGet, v.address+path, strings.NewReader(form.Encode())))(v)
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := v.client.Do(request)
	ok(v, err)
	defer response.Body.Close()
	return answer{v, request.URL, response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(v))}
}

func (v *visitor) get(path string) answer {
	v.Helper()
	return v.open(path, nil)
}

func (v *visitor) logIn(user string) *visitor {
	v.Helper()
	equal(v, "the login's status", v.open("/login", url.Values{"user": {user}, "password": {passwordOf(user)}}).status, http.StatusSeeOther)
	return v
}

const tokenPattern = `name="token" value="(\w+)"`

// find returns a pattern's last group.
func (a answer) find(pattern string) string {
	a.v.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(a.page)
	if found == nil {
		a.v.Fatalf("%s answers %d without %s:\n%.5000s", a.url, a.status, pattern, a.page)
	}
	return html.UnescapeString(found[len(found)-1])
}

func (a answer) findAll(pattern string) (all []string) {
	for _, found := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.page, -1) {
		all = append(all, html.UnescapeString(found[len(found)-1]))
	}
	return all
}

var markup = regexp.MustCompile(`(\s|<[^>]*>)+`)

func (a answer) text() string { return html.UnescapeString(markup.ReplaceAllString(a.page, " ")) }

func (a answer) says(status int, texts ...string) answer {
	a.v.Helper()
	page := a.text()
	if a.status != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(page, text) }) {
		a.v.Fatalf("%s answers %d, want %d with %q:\n%.5000s", a.url, a.status, status, texts, page)
	}
	return a
}

// resolve returns the path that an address on the page leads to.
func (a answer) resolve(address string) string { return must(a.url.Parse(address))(a.v).RequestURI() }

// link returns the path of the first link that has a text.
func (a answer) link(text string) string {
	a.v.Helper()
	return a.resolve(a.find(`href="([^"]+)"[^>]*>` + regexp.QuoteMeta(html.EscapeString(text)) + `</a>`))
}

func (a answer) follow(text string) answer {
	a.v.Helper()
	return a.v.get(a.link(text))
}

func (a answer) redirection() answer {
	a.v.Helper()
	a.says(http.StatusSeeOther)
	return a.v.get(a.resolve(a.header.Get("Location")))
}

var inputPattern = regexp.MustCompile(`<input (?:type="(\w+)" )?name="([^"]+)" value="([^"]*)"( checked)?`)

// form returns the target and the values of a page's last form that posts. The changes are names and values.
func (a answer) form(changes ...string) (path string, values url.Values) {
	a.v.Helper()
	own := a
	own.page, _, _ = strings.Cut(a.page[max(strings.LastIndex(a.page, `method="post"`), 0):], "</form>")
	values = url.Values{}
	for _, input := range inputPattern.FindAllStringSubmatch(own.page, -1) {
		if input[1] != "checkbox" || input[4] != "" {
			values.Add(input[2], html.UnescapeString(input[3]))
		}
	}
	for pair := range slices.Chunk(changes, 2) {
		values.Set(pair[0], pair[1])
	}
	return a.resolve(own.find(`action="([^"]+)"`)), values
}

func (a answer) submit(changes ...string) answer {
	a.v.Helper()
	return a.v.open(a.form(changes...))
}

// outcome follows a form's answer to its job, and returns that page once the job has ended.
func (a answer) outcome() answer {
	a.v.Helper()
	job := a.redirection()
	eventually(a.v, "the job has ended", func() bool {
		job = a.v.get(job.url.RequestURI()).says(http.StatusOK)
		return !strings.Contains(job.page, "<progress")
	})
	return job
}

// crawl opens every page that links lead to from the first, but only a few of each kind.
func (v *visitor) crawl(visit func(answer)) (kinds map[string]int) {
	const perKind = 3
	kinds = map[string]int{}
	seen := map[string]bool{"/": true}
	for paths := []string{"/"}; len(paths) > 0; paths = paths[1:] {
		got := v.get(paths[0])
		visit(got)
		for _, address := range got.findAll(`<a [^>]*href="([^"]*)"`) {
			path := got.resolve(address)
			to := must(url.Parse(path))(v)
			query := to.Query()
			kind := to.Path + query.Get("action") + query.Get("name") + query.Get("queue") + query.Get("cause")
			if !seen[path] && kinds[kind] < perKind && !strings.Contains(path, ".sort=") {
				seen[path] = true
				kinds[kind]++
				paths = append(paths, path)
			}
		}
	}
	return kinds
}
