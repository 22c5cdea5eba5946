package console

import (
	"net/http"
	"net/url"
)

// anyAddress is the pattern of whatever no other one matches.
const anyAddress = "/"

func (c *Console) routePages() *http.ServeMux {
	type routes map[string]func(*pageRequest) error
	bySection := map[string]routes{
		"/": {"GET /{$}": c.showOverview},
		"/queues": {
			"GET /queues": c.showQueues, "GET /compare": c.compare, "GET /queue": c.showSource, "POST /queue/switch": c.switchQueue,
			"GET /queue/settings": c.showSettings, "POST /queue/settings": c.updateQueue,
			"GET /message": c.showMessage, "GET /message/body": c.downloadMessage,
			"GET /messages/confirm": c.confirmChange, "POST /messages/change": c.startChange,
		},
		"/subscriptions": {
			"GET /subscriptions": c.showSubscriptions, "GET /subscription": c.showSource,
			"GET /subscription/create": c.showNewSubscription, "POST /subscription/create": c.createSubscription,
			"GET /subscription/settings": c.showSubscriptionSettings, "POST /subscription/settings": c.updateSubscription,
			"GET /subscription/delete": c.confirmDeleteSubscription, "POST /subscription/delete": c.deleteSubscription,
		},
		"/dmq": {
			"GET /dmq": c.showDead, "GET /dmq/entry": c.showEntry, "GET /dmq/body": c.downloadEntry,
			"GET /dmq/confirm": c.confirmRepair, "POST /dmq/repair": c.startRepair,
		},
		"/connections": {
			"GET /connections": c.showConnections, "GET /consumers": c.showConsumers, "GET /connection": c.showConnection,
			"GET /connection/close": c.confirmClose, "POST /connection/close": c.closeConnection,
			"GET /transactions": c.showTransactions, "GET /transaction/settle": c.confirmSettle, "POST /transaction/settle": c.settleTransaction,
		},
		"/schedules": {"GET /schedules": c.showSchedules, "GET /schedule/cancel": c.confirmCancel, "POST /schedule/cancel": c.cancelSchedule},
		"/links":     {"GET /links": c.showLinks, "POST /links/switch": c.switchTransfer, "GET /reload": c.confirmReload, "POST /reload": c.reload},
		"/jobs":      {"GET /jobs": c.showJobs, "GET /job": c.showJob, "POST /job/stop": c.stopJob},
		"":           {"POST /logout": c.logOut, anyAddress: c.showUnknown},
	}
	pages := http.NewServeMux()
	for section, routes := range bySection {
		for pattern, serve := range routes {
			pages.Handle(pattern, c.page(section, serve))
		}
	}
	pages.HandleFunc("POST /login", c.logIn)
	pages.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { redirect(w, r, "/") })
	for _, name := range []string{"style.css", "live.js"} {
		pages.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/"+name) })
	}
	return pages
}

func (c *Console) serves(method, path string) bool {
	_, pattern := c.pages.Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
	return pattern != anyAddress
}

func (c *Console) showUnknown(p *pageRequest) error {
	path := p.request.URL.Path
	switch {
	case c.serves(http.MethodPost, path):
		p.writer.Header().Set("Allow", http.MethodPost)
		p.showError(http.StatusMethodNotAllowed, "Nothing was changed", "This address belongs to a button. Open the button's page, and press it there.")
	case c.serves(http.MethodGet, path):
		p.writer.Header().Set("Allow", http.MethodGet)
		p.showError(http.StatusMethodNotAllowed, "Nothing was changed", "This address belongs to a page, which takes no form.")
	default:
		p.showError(http.StatusNotFound, "There is no such page", "The console has nothing at "+keepStart(path, 200)+".")
	}
	return nil
}
