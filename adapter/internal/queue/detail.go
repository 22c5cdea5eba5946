package queue

import (
	"encoding/binary"
)

// Detail is the text of an error. An outage fails many messages with texts that differ
// in little more than an ID, so each is kept as its difference from one that they share.
type Detail struct {
	Base string
	// Edit is "", or the lengths of the start and the end of Base that are kept, and what lies between them.
	Edit string
}

// editHeader is two lengths, of two bytes each.
const editHeader = 4

func (d Detail) String() string {
	if len(d.Edit) < editHeader {
		return d.Base
	}
	header := []byte(d.Edit[:editHeader])
	start := min(int(binary.BigEndian.Uint16(header)), len(d.Base))
	end := min(int(binary.BigEndian.Uint16(header[2:])), len(d.Base))
	return d.Base[:start] + d.Edit[editHeader:] + d.Base[len(d.Base)-end:]
}

// Details makes them. The zero value is ready.
type Details struct {
	bases [8]string
	next  int
}

// Of takes a text of at most message.MaxDetail bytes.
func (all *Details) Of(text string) Detail {
	const worthSharing = 16
	var best string
	var bestStart, bestEnd int
	for _, base := range all.bases {
		if base == text {
			return Detail{Base: base}
		}
		if start, end := commonEnds(base, text); start+end > bestStart+bestEnd {
			best, bestStart, bestEnd = base, start, end
		}
	}
	if bestStart+bestEnd < max(len(text)/2, worthSharing) {
		all.bases[all.next] = text
		all.next = (all.next + 1) % len(all.bases)
		return Detail{Base: text}
	}
	edit := binary.BigEndian.AppendUint16(nil, uint16(bestStart))
	edit = binary.BigEndian.AppendUint16(edit, uint16(bestEnd))
	return Detail{best, string(append(edit, text[bestStart:len(text)-bestEnd]...))}
}

func commonEnds(a, b string) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}
