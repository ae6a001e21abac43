package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"
)

// page is a tab, used as a person would use it.
type page struct {
	g     Gomega
	ctx   context.Context
	close func()

	mu                   sync.Mutex
	requests, complaints []string
}

func openPage(browser context.Context, g Gomega, address string) *page {
	tab, closeTab := chromedp.NewContext(browser)
	ctx, cancel := context.WithTimeout(tab, 10*time.Minute)
	p := &page{g: g, ctx: ctx, close: func() {
		closeTab()
		cancel()
	}}
	requests, console := chromedp.Events(ctx, network.RequestWillBeSent), chromedp.Console(ctx)
	go func() {
		for event, err := range requests {
			if err == nil {
				p.record(&p.requests, event.Request.URL)
			}
		}
	}()
	go func() {
		for message, err := range console {
			if err == nil {
				p.record(&p.complaints, message.Text)
			}
		}
	}()
	p.prefer("light")
	p.do(chromedp.EmulateViewport(1440, 800), chromedp.Navigate(address))
	return p
}

func (p *page) record(list *[]string, item string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, item)
}

// requested returns every address that the tab has asked for.
func (p *page) requested() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// takeComplaints empties the tab's console.
func (p *page) takeComplaints() (complaints []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	complaints, p.complaints = p.complaints, nil
	return complaints
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.g.ExpectWithOffset(2, chromedp.Do(p.ctx, steps...)).To(Succeed())
}

// prefer sets the system's theme.
func (p *page) prefer(theme string) {
	p.g.Expect(chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})).Error().NotTo(HaveOccurred())
}

func (p *page) press(keys string, opts ...chromedp.KeyOption) { p.do(chromedp.KeyEvent(keys, opts...)) }

// search presses the shortcut, and types. press would type the slash as well,
// since it sends each character even if the page has cancelled its key.
func (p *page) search(keys string) {
	p.g.Expect(chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/",
	})).Error().NotTo(HaveOccurred())
	p.press(keys)
}

// aim returns an element's middle. If the next click is on anything else, it is
// cancelled; window.hit says which.
const aim = `(selector => {
  const element = document.querySelector(selector);
  element.scrollIntoView({block: 'nearest'});
  window.hit = false;
  addEventListener('click', event => {
    window.hit = event.target.closest(selector) !== null;
    if (!window.hit) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, {capture: true, once: true});
  const box = element.getBoundingClientRect();
  return [box.x + box.width/2, box.y + box.height/2];
})(%q)`

// click waits for an element, and clicks its middle. The page is live, so it aims
// again if the element has moved meanwhile.
func (p *page) click(selector string) {
	p.g.EventuallyWithOffset(1, func() (bool, error) {
		at, err := value[[]float64](p, aim, selector)()
		if err != nil {
			return false, err
		}
		p.do(chromedp.MouseClickXY(at[0], at[1]))
		return value[bool](p, `window.hit`)()
	}).Should(BeTrue(), "no click reached %s", selector)
}

// value returns a function for Eventually, which evaluates an expression.
func value[T any](p *page, format string, args ...any) func() (T, error) {
	return func() (T, error) {
		return chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	}
}

// texts reads what some elements show, each as one line.
func (p *page) texts(selector string) func() ([]string, error) {
	return value[[]string](p, `[...document.querySelectorAll(%q)].map(e => e.innerText.replace(/\s+/g, ' ').trim())`, selector)
}

func (p *page) text(selector string) func() (string, error) {
	return value[string](p, `document.querySelector(%q).innerText.replace(/\s+/g, ' ').trim()`, selector)
}

// cell selects a cell by the name that a screen reader gives it.
func cell(policy, cluster string) string {
	return fmt.Sprintf(`[role=gridcell][aria-label^="%s on %s:"]`, policy, cluster)
}

func (p *page) state(policy, cluster string) func() (string, error) {
	return value[string](p, `document.querySelector(%q).ariaLabel.split(': ')[1]`, cell(policy, cluster))
}

// cursor reads the name of the focused grid's active cell.
func (p *page) cursor() func() (string, error) {
	return value[string](p, `(e => e.ariaLabel ?? e.innerText.split('\n')[0])(document.getElementById(document.activeElement.getAttribute('aria-activedescendant')))`)
}

// screenshot saves the page in $HUBWARD_SCREENSHOTS, if that is set.
func (p *page) screenshot(name string) {
	if dir := os.Getenv("HUBWARD_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		p.g.Expect(err).NotTo(HaveOccurred())
		p.g.Expect(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644)).To(Succeed())
	}
}
