package nodestate

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/sha256"
	"fmt"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// All agents share one ServiceAccount, so RBAC cannot give each its own Secret. Instead,
// each version of a reference is encrypted with a key of its own, and a NodeState has the
// keys of its entries' references, sealed to the public key of that node's agent.

// KEM is the kind of an agent's key pair.
var KEM = hpke.DHKEM(ecdh.X25519())

const (
	sealInfo = "hubward.dev/reference-keys"
	keySize  = sha256.Size
)

// MasterKey is the spoke's secret, from which the key of each reference is derived.
type MasterKey []byte

// KeyOf returns the key of one version of a reference.
func (m MasterKey) KeyOf(ref spokev1.ReferenceVersion) []byte { return mac(m, []byte(identify(ref))) }

// SealKeys returns the keys of the entries' references for the holder of publicKey, or
// nil if they need none. It returns previous if that still holds the same keys.
func (m MasterKey) SealKeys(entries []spokev1.NodeEntry, publicKey []byte, previous *spokev1.SealedKeys) (*spokev1.SealedKeys, error) {
	refs := References(entries)
	if len(refs) == 0 {
		return nil, nil
	}
	digest := func(data []byte) string {
		return names.KeyedDigest(m, fmt.Appendf(nil, "%x %q %x", publicKey, refs, data)).String()
	}
	if previous != nil && previous.Digest == digest(previous.Data) {
		return previous, nil
	}
	recipient, err := KEM.NewPublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	var keys []byte
	for _, ref := range refs {
		keys = append(keys, m.KeyOf(ref)...)
	}
	data, err := hpke.Seal(recipient, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealInfo), keys)
	if err != nil {
		return nil, err
	}
	return &spokev1.SealedKeys{Data: data, Digest: digest(data)}, nil
}

// OpenKeys returns the keys in a NodeState. It has none for an agent whose public key
// the spoke has yet to see.
func OpenKeys(spec *spokev1.NodeStateSpec, private hpke.PrivateKey) map[spokev1.ReferenceVersion][]byte {
	if spec.Keys == nil {
		return nil
	}
	refs := References(spec.Entries)
	data, err := hpke.Open(private, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealInfo), spec.Keys.Data)
	if err != nil || len(data) != len(refs)*keySize {
		return nil
	}
	keys := map[spokev1.ReferenceVersion][]byte{}
	for i, ref := range refs {
		keys[ref] = data[i*keySize:][:keySize]
	}
	return keys
}

// References returns what the entries refer to, each once, in the order of first use.
func References(entries []spokev1.NodeEntry) []spokev1.ReferenceVersion {
	var refs []spokev1.ReferenceVersion
	seen := map[spokev1.ReferenceVersion]bool{}
	for _, entry := range entries {
		for _, ref := range entry.References {
			if !seen[ref] {
				seen[ref], refs = true, append(refs, ref)
			}
		}
	}
	return refs
}

// encrypt derives its nonce from the value, so the same value gives the same result and
// an unchanged Secret is not written again.
func encrypt(key []byte, name string, value []byte) []byte {
	aead := newAEAD(key)
	nonce := mac(mac(key, []byte("nonce "+name)), value)[:aead.NonceSize()]
	return aead.Seal(bytes.Clone(nonce), nonce, value, []byte(name))
}

func decrypt(key []byte, name string, sealed []byte) (value []byte, ok bool) {
	aead := newAEAD(key)
	if len(sealed) < aead.NonceSize() {
		return nil, false
	}
	value, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], []byte(name))
	return value, err == nil
}

func newAEAD(key []byte) cipher.AEAD {
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(mac(key, []byte("encryption")))
	aead, _ := cipher.NewGCM(block)
	return aead
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}
