import AVFoundation
import Combine
import CoreImage
import UIKit

struct Frame {
    let image: CGImage
    let faces: [Face]
}

struct Problem: LocalizedError {
    let errorDescription: String?

    init(_ message: String) {
        errorDescription = message
    }
}

/// The front camera. Its frames are upright and not mirrored, as photos are; only the view mirrors them.
final class Camera: NSObject, ObservableObject, AVCaptureVideoDataOutputSampleBufferDelegate {
    @Published private(set) var frame: Frame?
    @Published private(set) var problem: String?

    // All of these are used on `queue` only.
    private let queue = DispatchQueue(label: "camera", qos: .userInitiated, autoreleaseFrequency: .workItem)
    private let session = AVCaptureSession()
    private let output = AVCaptureVideoDataOutput()
    private let renderer = CIContext()
    private var reader: ExpressionReader?
    private var orientation = AVCaptureVideoOrientation.portrait

    func start() async {
        guard await AVCaptureDevice.requestAccess(for: .video) else {
            report(Problem("Allow this app to use the camera in Settings > Privacy & Security > Camera."))
            return
        }
        queue.async {
            do {
                if self.reader == nil {
                    try self.configure()
                }
                self.session.startRunning()
            } catch {
                self.report(error)
            }
        }
    }

    func turn(to interface: UIInterfaceOrientation) {
        let orientations: [UIInterfaceOrientation: AVCaptureVideoOrientation] = [
            .portraitUpsideDown: .portraitUpsideDown,
            .landscapeLeft: .landscapeLeft,
            .landscapeRight: .landscapeRight,
        ]
        let wanted = orientations[interface] ?? .portrait
        queue.async {
            self.orientation = wanted
            self.orientFrames()
        }
    }

    func captureOutput(_ output: AVCaptureOutput, didOutput sampleBuffer: CMSampleBuffer, from connection: AVCaptureConnection) {
        guard let pixels = CMSampleBufferGetImageBuffer(sampleBuffer), let reader = reader else { return }
        let picture = CIImage(cvPixelBuffer: pixels)
        guard let image = renderer.createCGImage(picture, from: picture.extent) else { return }
        do {
            let faces = try reader.faces(in: pixels)
            DispatchQueue.main.async {
                self.frame = Frame(image: image, faces: faces)
                self.problem = nil
            }
        } catch {
            report(error)
        }
    }

    private func configure() throws {
        guard let device = AVCaptureDevice.default(.builtInWideAngleCamera, for: .video, position: .front) else {
            throw Problem("This device has no front camera.")
        }
        let input = try AVCaptureDeviceInput(device: device)
        let loaded = try ExpressionReader()
        session.beginConfiguration()
        defer { session.commitConfiguration() }
        guard session.canAddInput(input), session.canAddOutput(output) else {
            throw Problem("The camera is not available.")
        }
        session.addInput(input)
        session.addOutput(output)
        if session.canSetSessionPreset(.hd1280x720) {
            session.sessionPreset = .hd1280x720
        }
        output.videoSettings = [kCVPixelBufferPixelFormatTypeKey as String: kCVPixelFormatType_32BGRA]
        output.alwaysDiscardsLateVideoFrames = true
        output.setSampleBufferDelegate(self, queue: queue)
        orientFrames()
        reader = loaded
    }

    private func orientFrames() {
        guard let connection = output.connection(with: .video) else { return }
        if connection.isVideoOrientationSupported {
            connection.videoOrientation = orientation
        }
        if connection.isVideoMirroringSupported {
            connection.automaticallyAdjustsVideoMirroring = false
            connection.isVideoMirrored = false
        }
    }

    private func report(_ error: Error) {
        DispatchQueue.main.async {
            self.problem = error.localizedDescription
        }
    }
}
