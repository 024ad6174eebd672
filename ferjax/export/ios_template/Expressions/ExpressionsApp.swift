import SwiftUI
import UIKit

@main
struct ExpressionsApp: App {
    var body: some Scene {
        WindowGroup {
            LiveView()
        }
    }
}

struct LiveView: View {
    @StateObject private var camera = Camera()

    var body: some View {
        ZStack {
            Color.black
            if let problem = camera.problem {
                Text(problem).foregroundColor(.white).multilineTextAlignment(.center).padding(40)
            } else if let frame = camera.frame {
                FrameView(frame: frame)
            }
        }
        .ignoresSafeArea()
        .background(OrientationWatcher(onChange: { orientation in camera.turn(to: orientation) }))
        .task { await camera.start() }
    }
}

/// A frame as a mirror would show it, filling the screen, with the faces that were found in that very frame.
struct FrameView: View {
    let frame: Frame

    var body: some View {
        Canvas { context, size in
            let width = CGFloat(frame.image.width)
            let height = CGFloat(frame.image.height)
            let scale = max(size.width / width, size.height / height)
            let shown = CGRect(
                x: (size.width - width * scale) / 2,
                y: (size.height - height * scale) / 2,
                width: width * scale,
                height: height * scale
            )
            var mirror = context
            mirror.translateBy(x: size.width, y: 0)
            mirror.scaleBy(x: -1, y: 1)
            mirror.draw(Image(decorative: frame.image, scale: 1), in: shown)

            // Both axes turn round: x for the mirror, and y because the frame's runs upwards.
            let toScreen = CGAffineTransform(a: -scale, b: 0, c: 0, d: -scale, tx: shown.maxX, ty: shown.maxY)
            for face in frame.faces {
                FrameView.draw(face, in: face.square.box.applying(toScreen), on: context)
            }
        }
    }

    private static func draw(_ face: Face, in box: CGRect, on context: GraphicsContext) {
        context.stroke(Path(roundedRect: box, cornerRadius: 8), with: .color(.yellow), lineWidth: 3)
        let percent = Int((face.probability * 100).rounded())
        let caption = Text(verbatim: "\(face.label) \(percent)%").font(.headline).foregroundColor(.black)
        let text = context.resolve(caption)
        let size = text.measure(in: CGSize(width: 400, height: 100))
        let plate = CGRect(x: box.minX, y: max(box.minY - size.height - 10, 0), width: size.width + 12, height: size.height + 6)
        context.fill(Path(roundedRect: plate, cornerRadius: 4), with: .color(.yellow))
        context.draw(text, at: CGPoint(x: plate.midX, y: plate.midY))
    }
}

/// Reports the interface's orientation when it appears and after each turn, which SwiftUI alone cannot.
struct OrientationWatcher: UIViewControllerRepresentable {
    let onChange: (UIInterfaceOrientation) -> Void

    func makeUIViewController(context: Context) -> Controller {
        Controller()
    }

    func updateUIViewController(_ controller: Controller, context: Context) {
        controller.onChange = onChange
    }

    final class Controller: UIViewController {
        var onChange: ((UIInterfaceOrientation) -> Void)?

        override func viewDidAppear(_ animated: Bool) {
            super.viewDidAppear(animated)
            report()
        }

        override func viewWillTransition(to size: CGSize, with coordinator: UIViewControllerTransitionCoordinator) {
            super.viewWillTransition(to: size, with: coordinator)
            coordinator.animate(alongsideTransition: nil, completion: { _ in self.report() })
        }

        private func report() {
            if let orientation = view.window?.windowScene?.interfaceOrientation {
                onChange?(orientation)
            }
        }
    }
}
