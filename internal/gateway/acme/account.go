package acme

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	protocol "github.com/mholt/acmez/v3/acme"

	"example.com/plateau/internal/certs"
	"example.com/plateau/internal/sys/mono"
)

const (
	accountKey = "account.pem"
	// accountLock is no host name, so it is no certificate's lock.
	accountLock     = "@account"
	accountLockPoll = 100 * time.Millisecond
)

// signIn returns the account, and is called for each order, since an authority may lose its
// accounts. Only the key is stored: the authority answers a new account for a known key
// with the existing one (RFC 8555, section 7.3.1).
func (i *issuer) signIn(ctx context.Context, client *protocol.Client) (protocol.Account, error) {
	unlock, err := i.storage.lock(accountLock)
	for errors.Is(err, errLocked) && mono.Sleep(ctx, accountLockPoll) {
		unlock, err = i.storage.lock(accountLock)
	}
	if err != nil {
		return protocol.Account{}, err
	}
	defer unlock()

	wanted := protocol.Account{TermsOfServiceAgreed: true}
	if i.settings.Email != "" {
		wanted.Contact = []string{"mailto:" + i.settings.Email}
	}
	if wanted.PrivateKey, err = i.loadOrMakeKey(); err != nil {
		return protocol.Account{}, err
	}
	request := wanted
	request.Contact = slices.Clone(wanted.Contact) // the answer is decoded over it
	account, err := client.NewAccount(ctx, request)
	if err != nil {
		return account, err
	}
	if wanted.Contact != nil && !slices.Equal(account.Contact, wanted.Contact) {
		update := protocol.Account{Location: account.Location, PrivateKey: account.PrivateKey, Contact: wanted.Contact}
		if _, err := client.UpdateAccount(ctx, update); err != nil {
			i.log.Warn("cannot change the email address of the ACME account", "error", err)
		}
	}
	return account, nil
}

func (i *issuer) loadOrMakeKey() (crypto.Signer, error) {
	text, err := i.storage.load(accountKey)
	if errors.Is(err, fs.ErrNotExist) {
		if _, text, err = newKey(); err == nil {
			err = i.storage.save(accountKey, text, 0)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("storage: %w", err)
	}
	key, err := certs.ParseKey(accountKey, text)
	if err != nil {
		return nil, fmt.Errorf("%w; restore it in the storage, or delete it to get a new account", err)
	}
	return key, nil
}
