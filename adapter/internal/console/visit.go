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

// visit is one request of somebody who has logged in.
type visit struct {
	ctx     context.Context
	console *Console
	writer  http.ResponseWriter
	request *http.Request
	frame   frame
	// session is opened when it is first needed.
	session *jms.Session
}

func (c *Console) page(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rights := c.identify(r)
		if rights == nil {
			c.askForLogin(w, loginPage{Next: r.URL.RequestURI()})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), visitPatience)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		select {
		case c.visits <- struct{}{}:
			defer func() { <-c.visits }()
		case <-ctx.Done():
			http.Error(w, "the console is busy", http.StatusServiceUnavailable)
			return
		}
		v := &visit{ctx: ctx, console: c, writer: w, request: r}
		v.frame = frame{Status: c.Status(), Rights: rights, LoggedIn: c.Users.Required(), Token: c.logins.token(rights.User)}
		err := v.checkForm()
		if err == nil {
			err = serve(v)
		}
		if v.session != nil {
			v.session.Close()
		}
		if err != nil {
			v.frame.Title, v.frame.Page = "That did not work", err.Error()
			render(w, statusOf(err), "error", v.frame)
		}
	})
}

func (v *visit) checkForm() error {
	if err := v.request.ParseForm(); err != nil {
		return fault.New(fault.InvalidArgument, "%w", err)
	}
	if v.request.Method == http.MethodPost && !hmac.Equal([]byte(v.request.PostFormValue("token")), []byte(v.frame.Token)) {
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

func (v *visit) value(name string) string { return v.request.Form.Get(name) }

// number is 0 for a field that is absent.
func (v *visit) number(name string) (uint64, error) {
	n, err := strconv.ParseUint(cmp.Or(v.value(name), "0"), 10, 63)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "%s is not a number", name)
	}
	return n, nil
}

func (v *visit) connect() (_ *admin.Client, err error) {
	if status := v.frame.Status; !status.Ready {
		return nil, fault.New(fault.Unavailable, "this node does not serve clients: %s", status.Problem)
	}
	if v.session == nil {
		factory := v.console.Factory()
		if factory.User = v.frame.Rights.User; v.console.Users.Required() {
			factory.Password = v.console.Users.Pass()
		}
		if v.session, err = factory.CreateSession(v.ctx, jms.AutoAcknowledge); err != nil {
			return nil, err
		}
	}
	return admin.New(v.session), nil
}

// A listing chooses the messages of a page.
type listing func(context.Context, *admin.Client) iter.Seq2[admin.StoredMessage, error]

func queueListing(queue string, query admin.MessageQuery) listing {
	return func(ctx context.Context, broker *admin.Client) iter.Seq2[admin.StoredMessage, error] {
		return broker.Messages(ctx, queue, query)
	}
}

func deadListing(query admin.DeadQuery) listing {
	return func(ctx context.Context, broker *admin.Client) iter.Seq2[admin.StoredMessage, error] {
		return broker.DeadMessages(ctx, query)
	}
}

// browse passes messages to more until that returns false.
func (v *visit) browse(list listing, more func(admin.StoredMessage) bool) error {
	broker, err := v.connect()
	if err != nil {
		return err
	}
	for m, err := range list(v.ctx, broker) {
		if err != nil || !more(m) {
			return err
		}
	}
	return nil
}

func show[Page any](v *visit, name, title string, page Page) error {
	v.frame.Title, v.frame.Page = title, page
	render(v.writer, http.StatusOK, name, v.frame)
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.writer, v.request, to, http.StatusSeeOther)
	return nil
}
