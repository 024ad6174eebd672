from ferjax.faces.cropping import crop_face, main_faces


def largest_face(rgb, detector):
    squares = main_faces(rgb, detector)
    return crop_face(rgb, squares[0]) if squares else None
