// Package digest identifies content with 64 bits. Digests are stored on hubs
// and spokes, so the way they are computed must never change.
package digest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// Digest is the first eight bytes of a SHA-256. Zero means no content.
type Digest uint64

// Of returns the digest of data.
func Of[T ~string | ~[]byte](data T) Digest {
	sum := sha256.Sum256([]byte(data))
	return truncate(sum[:])
}

// Keyed returns a digest of data that nobody can compute without the key.
func Keyed(key, data []byte) Digest {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return truncate(mac.Sum(nil))
}

func truncate(sum []byte) Digest { return max(1, Digest(binary.BigEndian.Uint64(sum))) }

// OfJSON returns the digest of value's JSON, in which maps are sorted.
func OfJSON[T any](value T) (Digest, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, fmt.Errorf("hashing a %T: %w", value, err)
	}
	return Of(data), nil
}

// String returns 16 hexadecimal digits.
func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// Short returns 8 hexadecimal digits, for people to compare.
func (d Digest) Short() string { return d.String()[:8] }
