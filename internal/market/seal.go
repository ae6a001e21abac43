package market

import (
	"crypto/ecdh"
	"crypto/hpke"
	"fmt"

	"google.golang.org/protobuf/proto"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// MaxSealedBytes bounds sealed credentials. The CA takes most of that.
const MaxSealedBytes = 32 << 10

// KEM is the key encapsulation mechanism of a buyer's key.
var KEM = hpke.DHKEM(ecdh.X25519())

// Seal encrypts credentials so that only the buyer can read them, and only as
// this contract's.
func Seal(credentials *linkv1.Credentials, buyerKey []byte, contract string) ([]byte, error) {
	key, err := KEM.NewPublicKey(buyerKey)
	if err != nil {
		return nil, fmt.Errorf("reading the buyer's key: %w", err)
	}
	plain, err := proto.Marshal(credentials)
	if err != nil {
		return nil, err
	}
	sealed, err := hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), info(contract), plain)
	if len(sealed) > MaxSealedBytes {
		return nil, fmt.Errorf("the credentials take %d bytes, and the limit is %d; give a shorter discovery.apiCA", len(sealed), MaxSealedBytes)
	}
	return sealed, err
}

// Open is the inverse of Seal.
func Open(sealed []byte, key hpke.PrivateKey, contract string) (*linkv1.Credentials, error) {
	plain, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), info(contract), sealed)
	if err != nil {
		return nil, err
	}
	credentials := &linkv1.Credentials{}
	return credentials, proto.Unmarshal(plain, credentials)
}

func info(contract string) []byte { return []byte("hubward contract " + contract) }
