package renewal

import (
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/renewal/renewaltest"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func secret(data map[string][]byte, more ...string) *linkv1.Attachment {
	a := &linkv1.Attachment{Kind: "Secret", Name: "client", Data: maps.Clone(data)}
	for i := 0; i < len(more); i += 2 {
		a.Data[more[i]] = []byte(more[i+1])
	}
	return a
}

func TestWhatCountsAsARenewal(t *testing.T) {
	old, fresh, other := renewaltest.Pair("fleet", 10), renewaltest.Pair("fleet", 20), renewaltest.Pair("stranger", 20)
	key, yesterday := renewaltest.NewKey(), time.Now().AddDate(0, 0, -1)
	long, short := renewaltest.Issue("fleet", "fleet", key, yesterday, 90), renewaltest.Issue("fleet", "fleet", key, time.Now(), 45)
	cas := func(pairs ...map[string][]byte) *linkv1.Attachment {
		a := &linkv1.Attachment{Text: map[string]string{}}
		for _, pair := range pairs {
			a.Text["ca.crt"] += string(pair["tls.crt"])
		}
		return a
	}
	for name, tc := range map[string]struct{ held, live, want *linkv1.Attachment }{
		"a later certificate, with its key":   {secret(old), secret(fresh), secret(fresh)},
		"and what cert-manager adds":          {secret(old, "ca.crt", "a"), secret(fresh, "ca.crt", "b"), secret(fresh, "ca.crt", "b")},
		"but not a password that comes along": {secret(old, "password", "a"), secret(fresh, "password", "b"), secret(fresh, "password", "a")},
		"nor an earlier certificate":          {secret(fresh), secret(old), nil},
		"nor somebody else's":                 {secret(old), secret(other), nil},
		"nor one with the wrong key":          {secret(old), secret(fresh, "tls.key", string(other["tls.key"])), nil},
		"nor text that is none":               {secret(old), secret(old, "tls.crt", "oops"), nil},
		"nor one from another issuer":         {secret(old), secret(renewaltest.Issue("fleet", "staging", key, yesterday, 90)), nil},
		"a reissue with a shorter life":       {secret(long), secret(short), secret(short)},
		"a CA that keeps its key":             {cas(long, other), cas(other, short), cas(other, short)},
		"one with a new key, beside the old":  {cas(old), cas(fresh), cas(old, fresh)},
		"and only once":                       {cas(old, fresh), cas(fresh), nil},
		"but no new CA that comes along":      {cas(long), cas(short, other), cas(long, short)},
		"nor the loss of one":                 {cas(old, other), cas(old), nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := Renewed(tc.held, tc.live)
			if tc.want == nil {
				NewWithT(t).Expect(got).To(BeIdenticalTo(tc.held))
			} else {
				NewWithT(t).Expect(proto.Equal(got, tc.want)).To(BeTrue())
			}
		})
	}
}

func TestWhatASpokeTakesOfAChangeThatWaits(t *testing.T) {
	old, fresh := renewaltest.Pair("fleet", 10), renewaltest.Pair("fleet", 20)
	apply := func(hash uint64, spec string, pair map[string][]byte, password string) *linkv1.Apply {
		return &linkv1.Apply{Hash: hash, Spec: []byte(spec), Attachments: []*linkv1.Attachment{secret(pair, "password", password)}}
	}
	for name, tc := range map[string]struct {
		offered *linkv1.Apply
		all     bool
		want    *linkv1.Apply
	}{
		"all, if only the certificate differs": {apply(2, "a", fresh, "p"), false, apply(2, "a", fresh, "p")},
		"the hash, if nothing else does":       {apply(2, "a", old, "p"), false, apply(2, "a", old, "p")},
		"the certificate without a new spec":   {apply(2, "b", fresh, "q"), false, apply(9, "a", fresh, "p")},
		"nothing of a new password":            {apply(2, "a", old, "q"), false, nil},
		"unless it is immediate":               {apply(2, "b", old, "q"), true, apply(9, "a", old, "q")},
		"nothing of what it has":               {apply(1, "a", old, "p"), true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := Take(apply(1, "a", old, "p"), &linkv1.Renew{Apply: tc.offered, PartialHash: 9, AllContent: tc.all})
			NewWithT(t).Expect(proto.Equal(got, tc.want)).To(BeTrue(), "it took %v", got.GetHash())
		})
	}
}
