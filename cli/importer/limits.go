package importer

import (
	"encoding/json"
	"fmt"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// maxOutputBytes is needed beside the limits on input, since indents, shared
// defaults and a Secret's copies all make more of it.
const maxOutputBytes = 64 << 20

var errOutputTooLarge = fmt.Errorf("the output would be larger than %d MiB; split the input, and import each part", maxOutputBytes>>20)

func writingError(source *manifest.Object, err error) error {
	return fmt.Errorf("%s: writing what the %s turns into: %w", source.File, source, err)
}

// limitedBuffer refuses to grow beyond maxOutputBytes.
type limitedBuffer struct {
	data []byte
	full bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.full = b.full || len(b.data)+len(p) > maxOutputBytes; b.full {
		return 0, errOutputTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// sizeEstimate adds up objects as JSON, which is far faster than to validate them
// or to write them as YAML, so that most output that is too large is refused early.
type sizeEstimate struct{ bytes int }

func (e *sizeEstimate) add(source *manifest.Object, resource manifest.Resource, more int) error {
	data, err := json.Marshal(resource)
	if e.bytes += len(data) + more; e.bytes > maxOutputBytes {
		err = errOutputTooLarge
	}
	if err != nil {
		return writingError(source, err)
	}
	return nil
}

func checkProductsSize(objects []*manifest.Object) error {
	var size sizeEstimate
	for _, o := range objects {
		for _, product := range o.Products {
			// A product gets its manifest's labels and annotations later.
			if err := size.add(o, product.Resource, o.At("metadata", "labels").Size()+o.At("metadata", "annotations").Size()); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOutputsSize(outputs []*output) error {
	var size sizeEstimate
	for _, out := range outputs {
		if err := size.add(out.source, out.Resource, 0); err != nil {
			return err
		}
	}
	return nil
}
