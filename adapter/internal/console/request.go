package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// pageRequest is one request of somebody who has logged in.
type pageRequest struct {
	ctx     context.Context
	console *Console
	writer  http.ResponseWriter
	request *http.Request
	frame   frame
	rights  *rights
	now     time.Time
	// session is opened when it is first needed. By its clientID the list of connections leaves it out.
	session  *jms.Session
	clientID string
}

func (c *Console) page(section string, serve func(*pageRequest) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		malformed := r.ParseForm()
		user := c.identify(r)
		if user == nil {
			c.askForLogin(w, r, loginPage{Next: c.pageOf(r), Dropped: r.Method == http.MethodPost && r.URL.Path != "/logout"})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		select {
		case c.requests <- struct{}{}:
			defer func() { <-c.requests }()
		case <-ctx.Done():
			http.Error(w, "the console is busy", http.StatusServiceUnavailable)
			return
		}
		p := &pageRequest{ctx: ctx, console: c, writer: w, request: r, rights: newRights(user, c.DMQ), now: time.Now()}
		defer p.disconnect()
		p.frame = frame{
			Status: c.Status(), Rights: p.rights, LoggedIn: c.Users.Required(), Token: c.logins.token(user.User),
			Here: c.pageOf(r), Section: section, Done: outcomes[p.value("done")], Running: c.jobs.runningOf(user.User),
		}
		err := p.checkForm(malformed)
		if err == nil {
			err = serve(p)
		}
		if err != nil {
			p.showError(statusOf(err), "That did not work", p.explain(err))
		}
	})
}

// pageOf returns the address of the page that a request asks for, or that its form was on.
func (c *Console) pageOf(r *http.Request) string {
	if r.Method == http.MethodPost {
		return c.ownPage(r.PostFormValue("from"))
	}
	return c.ownPage(link(r.URL.RequestURI(), "done", ""))
}

// outcomes are the values of the parameter "done". An address cannot make a page say anything else.
var outcomes = map[string]string{
	"updated":   "The settings are saved.",
	"created":   "The subscription is created.",
	"deleted":   "The subscription is deleted.",
	"closed":    "The connection is closed. Its client may connect again.",
	"reloaded":  "This node has reloaded its configuration.",
	"settled":   "The transaction is settled.",
	"cancelled": "The schedule is cancelled.",
}

func (p *pageRequest) checkForm(malformed error) error {
	if malformed != nil {
		return fault.New(fault.InvalidArgument, "%w", malformed)
	}
	if p.request.Method == http.MethodPost && !hmac.Equal([]byte(p.request.PostFormValue("token")), []byte(p.frame.Token)) {
		return fault.New(fault.Security, "the form is not this console's, or the broker has restarted: go back, and load the page again")
	}
	return nil
}

func statusOf(err error) int {
	switch flat := fault.Flatten(err); {
	case flat.Is(fault.Security):
		return http.StatusForbidden
	case flat.Is(fault.InvalidArgument | fault.InvalidSelector):
		return http.StatusBadRequest
	case flat.Is(fault.NoMessage | fault.InvalidDestination):
		return http.StatusNotFound
	case flat.Is(fault.Unavailable|fault.OutcomeUnknown|fault.Closed) || errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusConflict
}

func (p *pageRequest) explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the broker has not answered within " + formatAge(pageTimeout) + ": " + err.Error()
	}
	return err.Error()
}

func (p *pageRequest) value(name string) string { return p.request.Form.Get(name) }

// trimmed is for what a user types.
func (p *pageRequest) trimmed(name string) string { return strings.TrimSpace(p.value(name)) }

// number is 0 for a field that is absent.
func (p *pageRequest) number(name string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(p.trimmed(name), "0"), 10, 64)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "%s is %.64q, which is not a whole number", name, p.value(name))
	}
	return n, nil
}

func (p *pageRequest) connect() (_ *admin.Client, err error) {
	if status := p.frame.Status; !status.Ready {
		return nil, fault.New(fault.Unavailable, "this node does not serve clients: %s", status.Problem)
	}
	if p.session == nil {
		p.clientID = "console-page-" + rand.Text()
		p.session, err = p.console.openSession(p.ctx, p.rights.User, p.clientID)
		if err != nil {
			return nil, err
		}
	}
	return admin.New(p.session), nil
}

func (p *pageRequest) disconnect() {
	if p.session != nil {
		p.session.Close()
	}
}

func (c *Console) openSession(ctx context.Context, user, clientID string) (*jms.Session, error) {
	factory := c.factoryOf(user)
	factory.ClientID = clientID
	return factory.CreateSession(ctx, jms.AutoAcknowledge)
}

func (c *Console) factoryOf(user string) *jms.ConnectionFactory {
	factory := c.Factory()
	factory.User = user
	if c.Users.Required() {
		factory.Password = c.Users.Pass()
	}
	return factory
}

// collect returns a listing's items up to its error.
func collect[T any](listing iter.Seq2[T, error]) (items []T, _ error) {
	for item, err := range listing {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *pageRequest) show(name, title string, page any) error {
	return p.showWithStatus(http.StatusOK, name, title, page)
}

// showLive has the script keep the page up to date.
func (p *pageRequest) showLive(name, title string, page any) error {
	p.frame.Refresh = refreshEvery
	return p.show(name, title, page)
}

func (p *pageRequest) showWithStatus(status int, name, title string, page any) error {
	p.frame.Title = title
	p.frame.Page = page
	render(p.writer, p.request, status, name, p.frame)
	return nil
}

type errorPage struct{ Text, Back string }

func (p *pageRequest) showError(status int, title, text string) {
	page := errorPage{Text: text}
	if p.request.Method == http.MethodPost {
		page.Back = p.frame.Here
	}
	p.frame.Refresh = 0
	_ = p.showWithStatus(status, "error", title, page)
}

func (p *pageRequest) redirect(to string) error {
	redirect(p.writer, p.request, to)
	return nil
}
