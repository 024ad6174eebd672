import CoreImage
import CoreVideo

/// Where FER2013 would have cropped a face. Coordinates are Vision's and Core Image's: pixels, with y upwards.
struct FaceSquare {
    /// How far the eyes are below the crop's top edge, as a fraction of its side.
    static let eyeHeight: CGFloat = {{EYE_HEIGHT}}
    /// How far apart the eyes are, as a fraction of the crop's side.
    static let eyeDistance: CGFloat = {{EYE_DISTANCE}}
    static let size = 48

    let centre: CGPoint
    let side: CGFloat
    /// Radians, anticlockwise.
    let tilt: CGFloat

    /// `left` is the eye on the picture's left.
    init(left: CGPoint, right: CGPoint) {
        let side = hypot(right.x - left.x, right.y - left.y) / FaceSquare.eyeDistance
        let tilt = atan2(right.y - left.y, right.x - left.x)
        let drop = (0.5 - FaceSquare.eyeHeight) * side
        let x = (left.x + right.x) / 2 + drop * sin(tilt)
        let y = (left.y + right.y) / 2 - drop * cos(tilt)
        self.centre = CGPoint(x: x, y: y)
        self.side = side
        self.tilt = tilt
    }

    /// The upright box with the same centre and side.
    var box: CGRect {
        CGRect(x: centre.x - side / 2, y: centre.y - side / 2, width: side, height: side)
    }

    /// The square's content as 48x48 upright grey pixels. Past the picture's edge, the edge repeats.
    func cut(from picture: CIImage, with renderer: CIContext) throws -> CVPixelBuffer {
        let size = FaceSquare.size
        let scale = CGFloat(size) / side
        let upright = CGAffineTransform(translationX: -centre.x, y: -centre.y)
            .concatenating(CGAffineTransform(rotationAngle: -tilt))
            .concatenating(CGAffineTransform(translationX: side / 2, y: side / 2))
        let withMargin = CGRect(x: 0, y: 0, width: side, height: side).insetBy(dx: -side / 8, dy: -side / 8)
        let face = picture.clampedToExtent()
            .transformed(by: upright)
            .cropped(to: withMargin)
            .transformed(by: CGAffineTransform(scaleX: scale, y: scale), highQualityDownsample: true)

        var rgba = [UInt8](repeating: 0, count: size * size * 4)
        let bounds = CGRect(x: 0, y: 0, width: size, height: size)
        renderer.render(face, toBitmap: &rgba, rowBytes: size * 4, bounds: bounds, format: .RGBA8, colorSpace: nil)
        return try FaceSquare.grey(rgba)
    }

    private static func grey(_ rgba: [UInt8]) throws -> CVPixelBuffer {
        var created: CVPixelBuffer?
        CVPixelBufferCreate(kCFAllocatorDefault, size, size, kCVPixelFormatType_OneComponent8, nil, &created)
        guard let buffer = created else { throw Problem("There is no memory for the face's pixels.") }
        CVPixelBufferLockBaseAddress(buffer, [])
        defer { CVPixelBufferUnlockBaseAddress(buffer, []) }
        guard let base = CVPixelBufferGetBaseAddress(buffer) else { throw Problem("The face's pixels cannot be written.") }
        let pixels = base.assumingMemoryBound(to: UInt8.self)
        let rowBytes = CVPixelBufferGetBytesPerRow(buffer)
        for index in 0..<(size * size) {
            let red = 0.299 * Double(rgba[4 * index])
            let green = 0.587 * Double(rgba[4 * index + 1])
            let blue = 0.114 * Double(rgba[4 * index + 2])
            pixels[(index / size) * rowBytes + index % size] = UInt8((red + green + blue).rounded())
        }
        return buffer
    }
}
