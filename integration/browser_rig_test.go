//go:build browser

package integration

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of each page in this directory")

// A table is at its tightest just before its rows become blocks.
const wide, tight, narrow = 1366, 1120, 375

// browser is a tab of Chromium, at one console.
type browser struct {
	testing.TB
	tab     context.Context
	address string
}

func (r *rig) browser(more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(must(exec.LookPath("chromium"))(r)),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopBrowser := chromedp.NewExecAllocator(r.ctx, append(options, more...)...)
	tab, closeTab := chromedp.NewContext(allocator)
	r.Cleanup(func() {
		closeTab()
		stopBrowser()
	})
	ok(r, chromedp.Do(tab)) // the browser belongs to the first context that uses it
	b := &browser{r.TB, tab, r.webURL()}
	b.look(wide, "light")
	return b
}

func (b *browser) in(t testing.TB) *browser { return &browser{t, b.tab, b.address} }

// limited keeps a step that waits for a missing element from waiting for ever.
func (b *browser) limited() context.Context {
	ctx, cancel := context.WithTimeout(b.tab, waitLimit)
	b.Cleanup(cancel)
	return ctx
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ok(b, chromedp.Do(b.limited(), steps...))
}

func (b *browser) look(width int64, scheme string) {
	b.Helper()
	b.do(chromedp.EmulateViewport(width, 700))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(b)
}

func (b *browser) allowScripts(allowed bool) {
	must(chromedp.Call(b.tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !allowed}))(b)
}

// load runs steps that lead to another page, and returns its status.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) int {
	b.Helper()
	return int(must(chromedp.RunResponse(b.limited(), steps...))(b).Status)
}

func (b *browser) try(path string) int {
	b.Helper()
	return b.load(chromedp.Navigate(b.address + path))
}

func (b *browser) open(path string) {
	b.Helper()
	equal(b, "the status of "+path, b.try(path), http.StatusOK)
}

// control is the XPath of the first link or button that has a text, within another XPath.
func control(within, text string) string {
	return fmt.Sprintf(`(%s//*[self::a or self::button][normalize-space() = "%s"])[1]`, within, text)
}

// rowOf is the XPath of the rows of a list that have a text.
func rowOf(list, text string) string {
	return fmt.Sprintf(`//*[@id="%s"]//tbody/tr[contains(., '%s')]`, list, text)
}

func within(id string) string { return `//*[@id="` + id + `"]` }

func (b *browser) tryClick(xpath string) int {
	b.Helper()
	if !evaluate[bool](b, fmt.Sprintf("document.evaluate(%q, document).iterateNext() !== null", xpath)) {
		b.Fatalf("the page has no %s:\n%.5000s", xpath, b.text("body"))
	}
	return b.load(chromedp.Click(xpath))
}

// press follows a link or a button of the page's own part, or within an XPath.
func (b *browser) press(text string, within ...string) {
	b.Helper()
	equal(b, "the status after "+text, b.tryClick(control(append(within, "//main")[0], text)), http.StatusOK)
}

func (b *browser) confirm() {
	b.Helper()
	equal(b, "the status after the confirmation", b.tryClick(within("confirm")), http.StatusOK)
}

func field(name string) string { return `//input[@name="` + name + `" and not(@type="hidden")]` }

func (b *browser) fill(name, value string) {
	b.Helper()
	b.do(chromedp.Focus(field(name)))
	b.script("document.activeElement.value = ''")
	b.do(chromedp.SendKeys(field(name), value))
}

// search types into a search box, presses Enter, and returns the status.
func (b *browser) search(name, text string) int {
	b.Helper()
	b.fill(name, text)
	return b.load(chromedp.KeyEvent("\r"))
}

func (b *browser) tick(list, text string) {
	b.Helper()
	b.do(chromedp.Click("(" + rowOf(list, text) + "//input)[1]"))
}

// postUnseen sends the form of a CSS selector, and leaves the page as it is.
func (b *browser) postUnseen(selector string) {
	b.Helper()
	b.script(`((form, r) => { r.open("POST", form.getAttribute("action"), false); r.send(new URLSearchParams(new FormData(form))) })(document.querySelector("` + selector + `"), new XMLHttpRequest())`)
}

func (b *browser) submitLogin(user, password string) int {
	b.Helper()
	b.fill("user", user)
	b.fill("password", password)
	return b.tryClick(control("", "Log in"))
}

func (b *browser) logIn(user string) {
	b.Helper()
	if b.try("/links") == http.StatusOK {
		b.tryClick(within("logout"))
	}
	equal(b, "the status after the login", b.submitLogin(user, passwordOf(user)), http.StatusOK)
}

func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	return must(chromedp.Run(b.limited(), chromedp.Evaluate[T](expression)))(b)
}

func (b *browser) script(expression string) string {
	b.Helper()
	return evaluate[string](b, "String("+expression+")")
}

// texts returns that of each element of a CSS selector, with single spaces.
func (b *browser) texts(selector string) []string {
	b.Helper()
	quoted := must(json.Marshal(selector))(b)
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%s)].map(e => e.innerText.replace(/\s+/g, " ").trim())`, quoted))
}

func (b *browser) text(selector string) string {
	b.Helper()
	return strings.Join(b.texts(selector), "\n")
}

func (b *browser) value(name string) string {
	b.Helper()
	return b.script(`document.querySelector("input[name='` + name + `']:not([type=hidden])").value`)
}

func (b *browser) has(selector string, texts ...string) {
	b.Helper()
	found := b.text(selector)
	for _, text := range texts {
		if !strings.Contains(found, text) {
			b.Fatalf("%s of %s lacks %q:\n%.5000s", selector, b.script("location"), text, found)
		}
	}
}

func (b *browser) lacks(selector, text string) {
	b.Helper()
	if found := b.text(selector); strings.Contains(found, text) {
		b.Fatalf("%s of %s has %q:\n%.5000s", selector, b.script("location"), text, found)
	}
}

// awaitText waits for the page to refresh itself.
func (b *browser) awaitText(selector, text string) {
	b.Helper()
	eventually(b, selector+" has "+text, func() bool { return strings.Contains(b.text(selector), text) })
}

// outcome returns the heading of a job's page, once the job has ended.
func (b *browser) outcome() string {
	b.Helper()
	eventually(b, "the job has ended", func() bool { return len(b.texts("progress")) == 0 })
	return b.text("h1")
}

// inspect checks that the page has fetched only its own two files, and that nothing of it is off a wide or a narrow screen.
func (b *browser) inspect(name string) {
	b.Helper()
	fetched := evaluate[[]string](b, `performance.getEntriesByType("resource").filter(r => !["fetch", "xmlhttprequest"].includes(r.initiatorType)).map(r => r.name)`)
	equal(b, "what "+name+" has fetched", slices.Sorted(slices.Values(fetched)), []string{b.address + "/live.js", b.address + "/style.css"})
	equal(b, "scripts and images", len(b.texts("script, img")), 1)
	const offScreen = `[...document.body.querySelectorAll("*")].filter(e => (r => r.left < 0 || r.right > document.documentElement.clientWidth + 0.5)(e.getBoundingClientRect()))
		.slice(0, 3).map(e => e.outerHTML.slice(0, 200))`
	for _, width := range []int64{narrow, tight, wide} {
		b.look(width, "light")
		if found := evaluate[[]string](b, offScreen); len(found) > 0 {
			b.Errorf("%s does not fit %d pixels: %q", name, width, found)
		}
		if *screenshots != "" && width != tight {
			b.photograph(name, width)
		}
	}
}

func (b *browser) photograph(name string, width int64) {
	for _, scheme := range []string{"dark", "light"} {
		b.look(width, scheme)
		file := fmt.Sprintf("%s-%s-%s.png", name, map[int64]string{wide: "wide", narrow: "narrow"}[width], scheme)
		ok(b, os.WriteFile(filepath.Join(*screenshots, file), must(chromedp.Run(b.limited(), chromedp.FullScreenshot(100)))(b), 0o600))
	}
}
