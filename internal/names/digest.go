package names

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// Digest identifies content by the first eight bytes of its SHA-256. Zero means no
// content. Hubs and spokes store digests, so their computation must never change.
type Digest uint64

// DigestOf returns the digest of data.
func DigestOf[T ~string | ~[]byte](data T) Digest {
	sum := sha256.Sum256([]byte(data))
	return truncate(sum[:])
}

// KeyedDigest returns a digest of data that nobody can compute without the key.
func KeyedDigest(key, data []byte) Digest {
	mac := hmac.New(sha256.New, key)
	mac.Write(data)
	return truncate(mac.Sum(nil))
}

func truncate(sum []byte) Digest { return max(1, Digest(binary.BigEndian.Uint64(sum))) }

// DigestOfJSON returns the digest of value's JSON, in which maps are sorted.
func DigestOfJSON[T any](value T) (Digest, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, fmt.Errorf("hashing a %T: %w", value, err)
	}
	return DigestOf(data), nil
}

// String returns 16 hexadecimal digits.
func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// Short returns 8 hexadecimal digits, for people to compare.
func (d Digest) Short() string { return d.String()[:8] }
