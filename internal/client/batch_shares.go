package client

import "slices"

// The deliveries of a batch share the session's transaction. Each send and cancel
// has an owner, which is its delivery's index, so that a delivery can be taken out.

// keepOnly drops the work of all but the given owners, which are sorted. It returns the cancels to roll back.
func (tx *transaction) keepOnly(owners []int) (dropped []uint64) {
	isKept := func(owner int) bool {
		_, found := slices.BinarySearch(owners, owner)
		return found
	}
	kept := 0
	for i, owner := range tx.owners {
		if isKept(owner) {
			tx.sends[kept] = tx.sends[i]
			tx.refs[kept] = tx.refs[i]
			tx.owners[kept] = owner
			kept++
		}
	}
	tx.sends = tx.sends[:kept]
	tx.refs = tx.refs[:kept]
	tx.owners = tx.owners[:kept]
	for ref, k := range tx.cancels {
		if !isKept(k.owner) {
			dropped = append(dropped, k.number)
			delete(tx.cancels, ref)
		}
	}
	slices.Sort(dropped)
	return dropped
}

// byOwner divides a transaction into ones that are ready to commit.
func (tx *transaction) byOwner() map[int]transaction {
	shares := map[int]transaction{}
	for i, owner := range tx.owners {
		share := shares[owner]
		share.sends = append(share.sends, tx.sends[i])
		share.durable = tx.durable
		share.replies = tx.replies
		share.needs = tx.needs
		shares[owner] = share
	}
	for ref, k := range tx.cancels {
		share := shares[k.owner]
		share.addCancel(ref, k)
		shares[k.owner] = share
	}
	return shares
}
