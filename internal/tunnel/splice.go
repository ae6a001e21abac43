package tunnel

import (
	"context"
	"io"
	"net/http"
	"time"
)

// lingerTime is how long one direction of a connection may go on after the other has ended. Closing at
// once would lose what a slow reader has yet to take.
const lingerTime = 5 * time.Minute

// duplex is a connection that can say that it has no more to send.
type duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Splice accepts a request, and copies between it and backend until both have ended, or the request's
// context does. It closes both.
func Splice(w http.ResponseWriter, r *http.Request, backend io.ReadWriteCloser) {
	defer backend.Close()
	if front, err := Accept(w, r); err == nil {
		defer front.Close()
		join(r.Context(), front, backend)
	}
}

func join(ctx context.Context, a, b io.ReadWriteCloser) {
	ended := make(chan error, 2)
	go func() { ended <- pour(a, b) }()
	go func() { ended <- pour(b, a) }()
	var lingering <-chan time.Time
	for range cap(ended) {
		select {
		case err := <-ended:
			if err != nil {
				return
			}
			lingering = time.After(lingerTime)
		case <-lingering:
			return
		case <-ctx.Done():
			return
		}
	}
}

// pour copies to the end of from, and passes that end on. It fails only if reading does: a side that takes
// nothing more, not even a ping, may still have sent something that is on its way.
func pour(to io.WriteCloser, from io.Reader) error {
	if _, err := io.Copy(forgiving{to}, from); err != nil {
		return err
	}
	_ = closeWrite(to) // The other direction fails too, or lingerTime ends it.
	return nil
}

// forgiving drops what cannot be written.
type forgiving struct{ to io.Writer }

func (f forgiving) Write(p []byte) (int, error) {
	_, _ = f.to.Write(p) // A connection that has failed once goes on failing, so this leaves no gap.
	return len(p), nil
}

func closeWrite(conn io.WriteCloser) error {
	if half, ok := conn.(duplex); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
