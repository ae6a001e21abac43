// Package renewal tells a renewed certificate from any other change to a Secret or
// ConfigMap. A renewal must not wait for a rollout or a maintenance window, because the
// old certificate may expire meanwhile.
package renewal

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/util/cert"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// companions are the items that cert-manager writes again with each certificate.
var companions = []string{"ca.crt", "key.der", "tls-combined.pem", "keystore.jks", "keystore.p12", "truststore.jks", "truststore.p12"}

// Renewed returns held with the renewed certificates of live, and their keys. All else
// stays as it is. It returns held itself if nothing was renewed.
func Renewed(held, live *linkv1.Attachment) *linkv1.Attachment {
	old, current := items(held), items(live)
	taken := map[string][]byte{}
	// In reverse order, tls.crt comes before ca.crt, which is then taken with it as it is.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(current))) {
		if taken[name] == nil && !bytes.Equal(old[name], current[name]) {
			maps.Copy(taken, renewalOf(name, old, current))
		}
	}
	if len(taken) == 0 {
		return held
	}
	next := proto.CloneOf(held)
	for name, data := range taken {
		if _, isText := next.GetText()[name]; isText {
			next.Text[name] = string(data)
		} else {
			next.Data[name] = data
		}
	}
	return next
}

func items(a *linkv1.Attachment) map[string][]byte {
	all := map[string][]byte{}
	maps.Copy(all, a.GetData())
	for name, text := range a.GetText() {
		all[name] = []byte(text)
	}
	return all
}

// renewalOf returns the items to take because one has changed, if that is a renewal.
func renewalOf(name string, old, current map[string][]byte) map[string][]byte {
	before, errBefore := cert.ParseCertsPEM(old[name])
	after, errAfter := cert.ParseCertsPEM(current[name])
	if errBefore != nil || errAfter != nil {
		return nil
	}
	// A certificate that has its key at hand is a leaf. Any other item is a bundle of CAs.
	var keys []string
	for key := range old {
		if isPair(old[name], old[key]) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		if bundle := renewedBundle(before, after, current[name]); bundle != nil {
			return map[string][]byte{name: bundle}
		}
		return nil
	}
	if !renews(before[0], after[0]) || slices.ContainsFunc(keys, func(key string) bool { return !isPair(current[name], current[key]) }) {
		return nil
	}
	taken := map[string][]byte{}
	for _, item := range slices.Concat([]string{name}, keys, companions) {
		if old[item] != nil && current[item] != nil {
			taken[item] = current[item]
		}
	}
	return taken
}

// renewedBundle returns a bundle with the renewals of its CAs, or nil if there are none. A CA
// with a new key may just as well be the wrong one, so it joins its predecessor, and only a
// staged change removes that.
func renewedBundle(before, after []*x509.Certificate, live []byte) []byte {
	isNew := func(is *x509.Certificate) bool { return !slices.ContainsFunc(before, is.Equal) }
	added := slices.DeleteFunc(slices.Clone(after), func(is *x509.Certificate) bool { return !isNew(is) })
	renewals := slices.DeleteFunc(slices.Clone(added), func(is *x509.Certificate) bool {
		return !slices.ContainsFunc(before, func(was *x509.Certificate) bool { return renews(was, is) })
	})
	if len(renewals) == 0 {
		return nil
	}
	losesKey := slices.ContainsFunc(before, func(was *x509.Certificate) bool {
		return !slices.ContainsFunc(after, func(is *x509.Certificate) bool {
			return bytes.Equal(was.RawSubjectPublicKeyInfo, is.RawSubjectPublicKeyInfo)
		})
	})
	if !losesKey && len(renewals) == len(added) {
		return live
	}
	bundle, _ := cert.EncodeCertificates(slices.Concat(before, renewals)...) // A buffer cannot fail.
	return bundle
}

func isPair(certificate, key []byte) bool {
	_, err := tls.X509KeyPair(certificate, key)
	return err == nil
}

// renews reports whether a certificate is a later one for the same subject from the same
// issuer. Public CAs take turns among intermediates, which share their organization.
func renews(was, is *x509.Certificate) bool {
	sameIssuer := was.Issuer.String() == is.Issuer.String() || (len(was.Issuer.Organization) > 0 && slices.Equal(was.Issuer.Organization, is.Issuer.Organization))
	isLater := !is.NotAfter.Before(was.NotAfter) || (is.NotBefore.After(was.NotBefore) && is.NotAfter.After(time.Now()))
	return identity(was) == identity(is) && sameIssuer && isLater
}

// identity says whom a certificate is for.
func identity(c *x509.Certificate) string {
	return fmt.Sprint(c.Subject, c.IsCA, slices.Sorted(slices.Values(c.DNSNames)), c.IPAddresses, c.URIs, c.EmailAddresses)
}

// Take returns what a spoke that holds an object should hold after a Renew, or nil if that
// changes nothing.
func Take(held *linkv1.Apply, renew *linkv1.Renew) *linkv1.Apply {
	offered, next := renew.GetApply(), proto.CloneOf(held)
	for i, own := range next.GetAttachments() {
		for _, live := range offered.GetAttachments() {
			switch {
			case live.GetKind() != own.GetKind() || live.GetName() != own.GetName():
			case renew.GetAllContent():
				next.Attachments[i] = live
			default:
				next.Attachments[i] = Renewed(own, live)
			}
		}
	}
	changed := !proto.Equal(next, held)
	if next.Hash = offered.GetHash(); proto.Equal(next, offered) {
		changed = changed || held.GetHash() != offered.GetHash()
	} else {
		next.Hash = renew.GetPartialHash()
	}
	if !changed {
		return nil
	}
	return next
}
