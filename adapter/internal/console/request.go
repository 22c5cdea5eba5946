package console

import (
	"cmp"
	"context"
	"crypto/hmac"
	"iter"
	"net/http"
	"strconv"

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
	// session is opened when it is first needed.
	session *jms.Session
}

func (c *Console) page(serve func(*pageRequest) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rights := c.identify(r)
		if rights == nil {
			c.askForLogin(w, loginPage{Next: r.URL.RequestURI()})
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
		p := &pageRequest{ctx: ctx, console: c, writer: w, request: r}
		p.frame = frame{Status: c.Status(), Rights: rights, LoggedIn: c.Users.Required(), Token: c.logins.token(rights.User)}
		err := p.checkForm()
		if err == nil {
			err = serve(p)
		}
		if p.session != nil {
			p.session.Close()
		}
		if err != nil {
			p.frame.Title, p.frame.Page = "That did not work", err.Error()
			render(w, statusOf(err), "error", p.frame)
		}
	})
}

func (p *pageRequest) checkForm() error {
	if err := p.request.ParseForm(); err != nil {
		return fault.New(fault.InvalidArgument, "%w", err)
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
	case flat.Is(fault.Unavailable | fault.OutcomeUnknown | fault.Closed):
		return http.StatusServiceUnavailable
	}
	return http.StatusConflict
}

func (p *pageRequest) value(name string) string { return p.request.Form.Get(name) }

// number is 0 for a field that is absent.
func (p *pageRequest) number(name string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(p.value(name), "0"), 10, 63)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "%s is not a number", name)
	}
	return n, nil
}

func (p *pageRequest) connect() (_ *admin.Client, err error) {
	if status := p.frame.Status; !status.Ready {
		return nil, fault.New(fault.Unavailable, "this node does not serve clients: %s", status.Problem)
	}
	if p.session == nil {
		factory := p.console.Factory()
		factory.User = p.frame.Rights.User
		if p.console.Users.Required() {
			factory.Password = p.console.Users.Pass()
		}
		p.session, err = factory.CreateSession(p.ctx, jms.AutoAcknowledge)
		if err != nil {
			return nil, err
		}
	}
	return admin.New(p.session), nil
}

// A listing chooses the messages of a page.
type listing func(context.Context, *admin.Client) iter.Seq2[admin.StoredMessage, error]

func queueListing(queue string, query admin.MessageQuery) listing {
	return func(ctx context.Context, broker *admin.Client) iter.Seq2[admin.StoredMessage, error] {
		return broker.Messages(ctx, admin.Source{Queue: queue}, query)
	}
}

func deadListing(query admin.DeadQuery) listing {
	return func(ctx context.Context, broker *admin.Client) iter.Seq2[admin.StoredMessage, error] {
		return broker.DeadMessages(ctx, query)
	}
}

// browse passes messages to more until that returns false.
func (p *pageRequest) browse(list listing, more func(admin.StoredMessage) bool) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	for m, err := range list(p.ctx, broker) {
		if err != nil || !more(m) {
			return err
		}
	}
	return nil
}

func show[Page any](p *pageRequest, name, title string, page Page) error {
	p.frame.Title = title
	p.frame.Page = page
	render(p.writer, http.StatusOK, name, p.frame)
	return nil
}

func (p *pageRequest) redirect(to string) error {
	http.Redirect(p.writer, p.request, to, http.StatusSeeOther)
	return nil
}
