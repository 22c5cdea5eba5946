package openwire

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// TransactionID is zero for none.
type TransactionID struct {
	// Number and Connection are a local transaction's.
	Number     int64
	Connection ConnectionID
	// The others are the XID of an XA branch. Its two parts are bytes.
	XA                bool
	Format            int32
	Global, Qualifier string
}

func (i *TransactionID) kind() Type {
	if i.XA {
		return typeXATransaction
	}
	return typeLocalTransaction
}

func (i *TransactionID) code(c *coder) {
	if !i.XA {
		number(c, &i.Number)
		nested(c, &i.Connection)
		return
	}
	number(c, &i.Format)
	for _, part := range []*string{&i.Global, &i.Qualifier} {
		data := append([]byte{}, *part...)
		c.bytes(&data)
		*part = string(data)
	}
}

// XID returns the format's number and the two parts in hexadecimal, with colons between.
func (i TransactionID) XID() string { return fmt.Sprintf("%d:%x:%x", i.Format, i.Global, i.Qualifier) }

// ParseXID takes what XID has returned.
func ParseXID(text string) TransactionID {
	formatText, parts, _ := strings.Cut(text, ":")
	globalText, qualifierText, _ := strings.Cut(parts, ":")
	format, _ := strconv.ParseInt(formatText, 10, 32)
	global, _ := hex.DecodeString(globalText)
	qualifier, _ := hex.DecodeString(qualifierText)
	return TransactionID{XA: true, Format: int32(format), Global: string(global), Qualifier: string(qualifier)}
}

// Step is what a TransactionInfo asks for.
type Step uint8

// The steps. A local transaction has only Begin, Commit and Rollback.
const (
	Begin Step = iota
	Prepare
	// Commit is in one phase.
	Commit
	CommitPrepared
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo begins or ends a transaction.
type TransactionInfo struct {
	Header
	Connection  ConnectionID
	Transaction TransactionID
	Step        Step
}

func (*TransactionInfo) kind() Type { return typeTransactionInfo }

func (i *TransactionInfo) code(c *coder) {
	i.Header.code(c)
	nested(c, &i.Connection)
	nested(c, &i.Transaction)
	number(c, &i.Step)
}

// Vote answers the Prepare with the ID To.
type Vote struct {
	Header
	To, Result int32
}

func (*Vote) kind() Type { return typeVote }

func (v *Vote) code(c *coder) {
	v.Header.code(c)
	number(c, &v.To)
	number(c, &v.Result)
}

// Recovered answers the Recover with the ID To. It lists at most 32,767 branches.
type Recovered struct {
	Header
	To       int32
	Branches []TransactionID
}

func (*Recovered) kind() Type { return typeRecovered }

func (r *Recovered) code(c *coder) {
	r.Header.code(c)
	number(c, &r.To)
	if !c.present(true) {
		return
	}
	count := int16(len(r.Branches))
	number(c, &count)
	for i := 0; i < int(count) && c.err == nil; i++ {
		if c.reading {
			r.Branches = append(r.Branches, TransactionID{})
		}
		nested(c, &r.Branches[i])
	}
}
